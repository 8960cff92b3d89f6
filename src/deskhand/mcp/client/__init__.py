"""Uses other MCP servers' tools.

`config` reads the list of servers, `session` talks to one of them over a transport, `remote_tool` wraps each
of its tools, and `servers` hands those to the gate. The SDK is slow to import, so `config`, `servers` and
`doctor` load it only once a server is needed.
"""

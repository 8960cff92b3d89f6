"""Uses other MCP servers' tools, resources and prompts.

`config` reads the list of servers, also in other clients' `spellings`. `session` talks to one server over
`stdio` or `http`, and passes each reply through `repairs`. `remote_tool` and `resources` wrap what the
server offers as tools, and `servers` hands those to the gate. `login` gets OAuth tokens, and `oauth` sends
and refreshes them. The SDK is slow to import, so `config`, `servers` and `doctor` load it only once a
server is needed.
"""

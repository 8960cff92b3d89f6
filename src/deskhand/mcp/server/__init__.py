"""Serves deskhand's tools to other agents over MCP.

A request arrives by a transport, `stdio` or `http`. `app` answers `tools/list` from `tool_list`, and
`tools/call` through the gate. A call that needs approval asks by `elicitation`, and `results` builds the
reply.
"""

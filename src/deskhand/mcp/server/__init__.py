"""Serves deskhand's tools to other agents over MCP.

A request arrives by a transport, and `app` answers it in the terms that `protocol` defines: `tools/list` from
`tool_list`, and `tools/call` by `calls`, which fits the `arguments` and goes through the gate. A call that
needs approval asks by `elicitation`, and `results` builds the reply.

The transport `stdio` is written out in full. `http` leaves sessions and event streams to the SDK, with
`http_repair` in front of it and `http_bridge` behind it. Only those three import the SDK, which loads slowly.
"""

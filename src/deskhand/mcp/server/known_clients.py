"""Knows the clients that hand a result straight to a model, by the name that they give in `clientInfo`."""

# Some of them pass on `structuredContent` in place of the text, which is several times as long for a listing.
_AGENTS = ("claude-code", "claude-ai", "codex-mcp-client", "opencode", "gemini-cli-mcp-client")


def wants_text_only(client_name: str) -> bool:
    """Tell whether a client should get no `structuredContent`, and so no `outputSchema` either."""
    return client_name in _AGENTS

"""Holds what is known of particular clients, by the name that they give in `clientInfo`."""

# These hand a result straight to a model. Some pass on `structuredContent` in place of the text, although
# for a listing it is several times as long.
_AGENTS = (
    *("claude-code", "codex-mcp-client", "opencode", "gemini-cli-mcp-client"),
    *("claude-ai", "cursor-vscode", "Visual Studio Code"),  # not run; the first is Claude Desktop
)


def wants_text_only(client_name: str) -> bool:
    """Tell whether a client should get no `structuredContent`, and so no `outputSchema` either."""
    return client_name in _AGENTS


def cuts_messages_short(client_name: str) -> bool:
    """Tell whether a client shows three lines of a form's message, but all of a field's description."""
    return client_name == "claude-code"

"""Speaks the Model Context Protocol: `server/` offers deskhand's tools, and `client/` uses other servers'."""

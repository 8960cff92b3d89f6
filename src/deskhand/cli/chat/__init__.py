"""The chat that plain `deskhand` opens."""

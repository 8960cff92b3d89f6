"""What undo knows of git: it keeps a repository's files like any others, and never discards later work."""

"""Flow files: reading, writing and replaying them."""

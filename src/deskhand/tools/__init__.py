"""The built-in tools. Each module here is a group, and is found by `assemble`."""

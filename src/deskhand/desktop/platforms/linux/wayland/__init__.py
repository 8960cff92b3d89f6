"""The Wayland backends. Each compositor has its own routes for input and pictures."""

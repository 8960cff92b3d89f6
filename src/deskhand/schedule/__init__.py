"""Has the operating system's scheduler start tasks and flows."""

"""Pauses a command at each system call that can change a file, with seccomp's user notification (Linux)."""

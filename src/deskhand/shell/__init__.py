"""Parses shell commands, confines them and runs them.

`command_parts` splits a command line for the policy. It reads the grammar with `bash_syntax`, and looks up
what each program does in `known_programs`. `sandbox` enforces a `confinement` with bubblewrap or `landlock`,
`process` runs the command, and `syscall_listener` pauses it before each change to a file.
"""

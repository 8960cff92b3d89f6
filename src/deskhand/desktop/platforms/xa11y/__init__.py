"""Reads the accessibility tree through xa11y: UI Automation on Windows, and the AX API on macOS.

`backend` sends requests to `worker`, a child process, and `vocabulary` translates what xa11y finds there.
`uia` and `electron` ask each system directly for the little that xa11y leaves out.
"""

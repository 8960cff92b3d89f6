"""The machine: its facts, its processes, and its usual programs."""

"""Describes the machine, lists and ends its processes, and opens files in their default programs."""

"""Keeps `deskhand ui` warm in a resident process. It is only a cache: all works without it, but slower."""

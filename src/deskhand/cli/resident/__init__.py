"""The resident process: a cache that keeps `deskhand ui` warm. Everything works without it, only slower."""

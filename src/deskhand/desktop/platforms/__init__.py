"""One backend for each operating system, behind the protocols of `desktop`."""

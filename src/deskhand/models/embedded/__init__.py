"""Runs a model on this machine, with no server to set up and no key."""

"""Finds secret files and keeps them from commands.

A sandboxed command gets a *stub* in the place of each one. Messages and the docs call that a stand-in.
"""

"""Finds secret files and keeps them from commands."""

"""Decides whether a call runs, asks or is denied. `decisions` weighs the rules and the built-in reasons."""

"""Repairs the tool calls that a model gets wrong in form, without guessing at what it meant."""

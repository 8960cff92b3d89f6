"""Hears what a person does in one program, and works out what they meant."""

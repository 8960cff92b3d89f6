"""Turns what a person does in a program into a flow."""

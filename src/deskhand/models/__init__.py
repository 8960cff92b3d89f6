"""Gives every language model one interface. A module for each provider translates to and from it."""

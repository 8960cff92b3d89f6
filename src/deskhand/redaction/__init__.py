"""Finds API keys, passwords and other credentials in text, and masks or removes them."""

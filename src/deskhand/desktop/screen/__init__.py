"""All that does not go through the accessibility tree: real input, windows, pictures, the clipboard."""

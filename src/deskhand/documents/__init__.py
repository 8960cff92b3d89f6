"""Extracts the text of PDF, DOCX and PPTX files. `reader` is the way in."""

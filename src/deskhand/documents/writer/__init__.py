"""Writes and changes documents. Everything here works on bytes, and opens no file of the user's.

`blocks.py` parses Markdown, which `docx.py` and `pdf.py` lay out. `package.py` opens a DOCX, and
`paragraphs.py` finds the bytes of its text, so that `template.py` and `edit.py` change only those.
"""

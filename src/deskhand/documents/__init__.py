"""Reads the text and tables of documents, mails and scans. `reader` is the way in.

Each format's module gives the pages that `content` defines. A PDF or a scan has only a `layout` of words and
lines, in which `page_tables` finds the tables.
"""

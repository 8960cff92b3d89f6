"""Enters text, numbers, dates and choices into fields, and reads them back."""

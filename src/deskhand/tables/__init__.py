"""Reads CSV, TSV, XLSX and XLS files as people save them, with every cell as text."""

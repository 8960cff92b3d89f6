"""CSV, TSV, XLSX and XLS as people save them, read as text."""

"""Work that repeats with no model: a table's rows entered into a form, each exactly once."""

"""Rows to wire records, a column at a time. Nothing here knows of Singer or does any I/O."""

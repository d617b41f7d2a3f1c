"""Views that stand beside the rows of a table, and share their filter and selection."""

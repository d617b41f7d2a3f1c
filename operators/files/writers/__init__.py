"""Writing a table batch by batch."""

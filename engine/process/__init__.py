"""The process file: reading it strictly and editing it in place."""

"""What the report, the command line and the editor share about a scored table."""

"""The process file: reading it strictly, and writing it."""

"""What an analyst said of some rows: the file that keeps it, and finding those rows again."""

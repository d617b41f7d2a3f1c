"""SQLite and PostgreSQL: connections that commit with the run, and values that arrive unchanged."""

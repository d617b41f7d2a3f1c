"""Tables, models, operator declarations, process files, checking and running."""

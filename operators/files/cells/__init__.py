"""From cells of text to typed columns: the rules that every format shares."""

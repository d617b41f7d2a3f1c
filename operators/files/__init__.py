"""Tables in files: libraries decode and split, and the rules here decide what the cells mean.

A format (`delimited`, `excel`, `json_lines`) cuts a file into blocks of cells, finding its header
with `layout`. `cell_stream` drops empty rows and `totals`, and `typist` types the rest by the rules
of `columns`, `numbers` and `dates`. `reading` gathers that stream, or the one from `parquet`, into
a table, a preview, a sample or batches. `writing` goes the other way.
"""

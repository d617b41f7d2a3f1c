"""The parameter panel, generated from each operator's declaration."""

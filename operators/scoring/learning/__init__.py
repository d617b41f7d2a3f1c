"""Learning from verdicts: a Gaussian-process classifier on top of a detector."""

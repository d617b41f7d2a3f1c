"""Judging each cell against what the rest of its row predicts."""

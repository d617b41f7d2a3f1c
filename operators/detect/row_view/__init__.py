"""Judging each whole row against the others: the automatic detector's features and views."""

"""Centres, spreads, covariances and histograms."""

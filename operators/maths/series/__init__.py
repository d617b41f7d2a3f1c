"""The mathematics of the automatic detector for time series."""

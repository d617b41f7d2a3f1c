"""The model of the automatic method of Detect Outlier (Time Series)."""

"""The automatic detector: its features and its views."""

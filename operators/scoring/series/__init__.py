"""Scored rows over time: their incidents, expected bands and drawings."""

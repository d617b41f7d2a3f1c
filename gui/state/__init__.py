"""The open process, and what checking and running have made of it."""

"""Clusters around centres, and distances from them."""

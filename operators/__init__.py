"""The built-in operators by family, and the mathematics under them."""

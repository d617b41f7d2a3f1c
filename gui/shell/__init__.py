"""The program and its window, which hold the panels together."""

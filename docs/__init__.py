"""The manual. It is installed with the package, for the editor to show under Help."""

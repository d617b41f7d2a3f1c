"""The page that Write Report makes."""

"""The rules for reading and writing files as people save them."""

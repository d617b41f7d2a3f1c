"""The expression language of Generate Attributes and Filter Examples.

Python's parser reads it, and only listed nodes and functions are carried out, on Polars columns.
"""

"""What a model keeps of its training rows, and how new rows differ from them."""

"""Moving the data through a plan: whole or in batches, here or on a cluster."""

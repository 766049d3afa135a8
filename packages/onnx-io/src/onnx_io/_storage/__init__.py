"""Opening files: the model's own, and its external data."""

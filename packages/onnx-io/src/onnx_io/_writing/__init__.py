"""Saving: where the weights go, and how files are replaced atomically."""

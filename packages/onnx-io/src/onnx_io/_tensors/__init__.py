"""Lazy tensors, and their conversion from and to NumPy arrays."""

"""Corpora as text and as ids, and the passes over them."""

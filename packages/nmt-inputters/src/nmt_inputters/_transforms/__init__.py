"""Seeded changes to single examples."""

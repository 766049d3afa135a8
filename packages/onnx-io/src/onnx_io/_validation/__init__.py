"""Checking a model: test data, integrity, statistics and differences."""

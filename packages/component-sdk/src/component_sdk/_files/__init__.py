"""Compiled files: writing them, and reading ours, kfp's and hand-written ones."""

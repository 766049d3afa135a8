"""Digests, locks and fingerprints of files and modules."""

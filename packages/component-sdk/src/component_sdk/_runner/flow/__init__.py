"""The graph of a run: what runs when, and with which values."""

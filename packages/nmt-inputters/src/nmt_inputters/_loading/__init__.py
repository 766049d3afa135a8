"""From corpora to one global order of batches, shared out among the ranks."""

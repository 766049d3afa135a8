"""From corpora to one global order of batches, dealt to the ranks."""

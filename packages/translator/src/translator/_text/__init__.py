"""From text to token ids and back, and scores of text."""

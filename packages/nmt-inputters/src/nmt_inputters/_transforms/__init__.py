"""Changes to examples: subwords, filters and tags."""

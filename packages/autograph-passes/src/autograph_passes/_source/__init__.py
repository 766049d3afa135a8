"""From a function to its syntax tree, and back. Knows nothing of the passes."""

"""One attempt at one task: what happens around its process, and inside it."""

"""One attempt at one task, inside the process that performs it."""

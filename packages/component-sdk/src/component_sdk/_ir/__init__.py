"""The IR, which the compiler writes and the runner reads."""

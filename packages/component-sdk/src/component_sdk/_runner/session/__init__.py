"""One run: its arguments, its tasks and its main loop."""

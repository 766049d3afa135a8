"""The run store, and the cache in it."""

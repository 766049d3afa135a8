"""The search that a model file holds, as plain Python over torch."""

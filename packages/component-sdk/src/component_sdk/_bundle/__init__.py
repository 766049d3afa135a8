"""Gathering a function with the helpers, imports, constants and classes that it uses."""

"""`translator train` as a cached pipeline, and its reports."""

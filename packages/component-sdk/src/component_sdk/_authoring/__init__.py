"""The graph that a pipeline's function builds: tasks, groups and the values between them."""

"""The plain data that every stage of the runner shares."""

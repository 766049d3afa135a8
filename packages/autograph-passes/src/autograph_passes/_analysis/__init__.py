"""What the passes need to know about a syntax tree. Knows no framework."""

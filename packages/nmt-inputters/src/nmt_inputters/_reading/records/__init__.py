"""Files that hold both sides of a corpus: tables, JSON Lines and translation memories."""

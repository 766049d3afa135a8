"""From blocks of lines to tokens and their numbers, without an object for each token."""

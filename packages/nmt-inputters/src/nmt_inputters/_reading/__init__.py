"""From bytes on disk to blocks of whole UTF-8 lines."""

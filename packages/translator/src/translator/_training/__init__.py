"""From parallel text and settings to trained weights."""

"""Data sets that a study can name."""

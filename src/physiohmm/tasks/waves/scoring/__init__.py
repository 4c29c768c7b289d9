"""Scores of wave boundaries, and the intervals between them."""

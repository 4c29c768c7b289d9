"""Holter analysis: all that the built-in models find in one ECG, or in its beat times."""

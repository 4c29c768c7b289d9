"""Classifying stretches of any signal."""

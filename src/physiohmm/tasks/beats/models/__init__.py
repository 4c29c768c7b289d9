"""Classifiers of heartbeats."""

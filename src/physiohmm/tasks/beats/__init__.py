"""Classifying heartbeats."""

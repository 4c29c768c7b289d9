"""Markov models of scored hypnograms, and whether their nights pass for real ones."""

"""Markov and semi-Markov models of hypnograms."""

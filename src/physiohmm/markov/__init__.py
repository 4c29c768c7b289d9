"""Markov chains and hidden Markov models, in NumPy."""

from physiohmm.markov.chain import MarkovChain

__all__ = ["MarkovChain"]

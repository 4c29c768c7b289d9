"""Sleep and ECG experiments with hidden Markov models."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    """`from physiohmm import stage`, without making the core import the rest."""
    if name == "stage":
        return import_module("physiohmm.pipeline.staging").stage
    raise AttributeError(f"module 'physiohmm' has no attribute {name!r}")

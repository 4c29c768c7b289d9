"""Cross-validation folds grouped by subject."""

from collections.abc import Iterable
from hashlib import sha256


def subject_folds(subjects: Iterable[str], n_folds: int, seed: int) -> list[list[str]]:
    """Deal subjects into at most `n_folds` folds, whatever their order and NumPy's version."""
    shuffled = sorted(set(subjects), key=lambda name: sha256(f"{seed} {name}".encode()).digest())
    return [shuffled[fold::n_folds] for fold in range(min(n_folds, len(shuffled)))]

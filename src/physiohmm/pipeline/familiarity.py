"""Recognising the recordings and subjects that a model was trained on."""

from collections.abc import Set
from hashlib import sha256

from physiohmm.io.records import Facts
from physiohmm.signals.sketches import LEAST_KNOWN, Sketch

_HASHES_KEPT = 160  # of each training recording's sketch, in a model


def training_digests(facts: Facts, dataset: str | None) -> set[str]:
    """What a model keeps of a training recording, to know it or its subject again."""
    names = {facts.subject, *([f"{dataset}/{facts.subject}"] if dataset else [])}
    return content_digests(facts) | set(map(digest, names))


def content_digests(facts: Facts) -> set[str]:
    """Those of the `training_digests` that do not depend on any name."""
    return _file_digests(facts) | _hexadecimal(facts.sketch[:_HASHES_KEPT])


def was_trained_on(trained_on: Set[str], facts: Facts, dataset: str | None) -> bool:
    """Whether a model knows the recording's content, or its subject within a named data set.

    A bare name is no proof, since every study has its own `s01`.
    """
    return bool(
        _file_digests(facts) & trained_on
        or len(_hexadecimal(facts.sketch) & trained_on) >= LEAST_KNOWN
        or (dataset and digest(f"{dataset}/{facts.subject}") in trained_on)
    )


def _file_digests(facts: Facts) -> set[str]:
    return {facts.content, facts.source or facts.content}


def _hexadecimal(sketch: Sketch) -> set[str]:
    return {f"{value:016x}" for value in sketch.tolist()}


def digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:16]

"""The events that have defaults of their own, and a built-in model."""

import re
from dataclasses import dataclass

NONE = "none"
"""The label of all time outside the events."""


@dataclass(frozen=True)
class KnownEvent:
    """An event that shows in the heartbeats.

    Attributes
    ----------
    name : str
    spellings : frozenset of str
        As `plain` gives them.
    epoch : float
        The usual step, in seconds.
    prefix : str
        That of the measured features in which it shows.
    """

    name: str
    spellings: frozenset[str]
    epoch: float
    prefix: str


AF = KnownEvent("AF", frozenset({"af", "afib", "atrialfibrillation"}), 10.0, "rr_")
APNEA = KnownEvent("apnea", frozenset({"apnea", "apnoea"}), 60.0, "hrv_")
KNOWN = {event.name: event for event in (AF, APNEA)}


def plain(label: str) -> str:
    """In lower case, and without spaces, hyphens or the bracket that WFDB puts before a rhythm."""
    return re.sub(r"(?<=[^\W\d])[\s_-]+", "", label.strip().removeprefix("(")).casefold()


def canonical(label: str) -> str:
    """One spelling for all labels that mean the same."""
    return next((e.name for e in KNOWN.values() if plain(label) in e.spellings), plain(label))


def event_name(name: str) -> str:
    """Like `canonical`, for a study's event. `A` is Apnea-ECG's code, but elsewhere an arousal."""
    return APNEA.name if plain(name) == "a" else canonical(name)


def only_known(events: tuple[str, ...]) -> KnownEvent | None:
    """The known event, if it is the only one to be found."""
    return KNOWN.get(event_name(events[0])) if len(events) == 1 else None

"""The events that have defaults of their own, and a built-in model."""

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
        In lower case, as studies and annotation files write it.
    epoch : float
        The usual step, in seconds.
    prefix : str
        That of the measured features in which it shows.
    """

    name: str
    spellings: frozenset[str]
    epoch: float
    prefix: str


AF = KnownEvent("AF", frozenset({"af", "afib", "atrial fibrillation"}), 10.0, "rr_")
APNEA = KnownEvent("apnea", frozenset({"a", "apnea", "apnoea"}), 60.0, "hrv_")
KNOWN = {event.name: event for event in (AF, APNEA)}


def canonical(label: str) -> str:
    """One spelling for all that mean the same. WFDB puts a bracket before a rhythm."""
    plain = label.strip().removeprefix("(").replace("_", " ").casefold()
    return next((event.name for event in KNOWN.values() if plain in event.spellings), plain)


def only_known(events: tuple[str, ...]) -> KnownEvent | None:
    """The known event, if it is the only one to be found."""
    return KNOWN.get(canonical(events[0])) if len(events) == 1 else None

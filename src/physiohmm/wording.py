"""Numbers and lists as they are written in a sentence or a cell."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

UNDEFINED = "undefined"


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. Either may be undefined."""

    value: float | None
    interval: Sequence[float | None] | None

    def text(self, digits: int = 3, lead: str = "") -> str:
        value = written(self.value, digits)
        if UNDEFINED in (value, written((self.interval or [None])[0])):
            return value
        low, high = (written(end, digits) for end in self.interval or ())
        return f"{value} ({lead}{low} to {high})"

    def __str__(self) -> str:
        return self.text(lead="95% interval ")

    @property
    def sign(self) -> int:
        """1 or -1 if the whole interval lies on that side of zero, else 0."""
        low, high = self.interval or (0, 0)
        return int((low or 0) > 0) - int((high or 0) < 0)


def written(value: Any, digits: int = 3) -> str:
    match value:
        case Estimate():
            return value.text(digits).replace(" to ", "\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}")
        case bool():
            return "yes" if value else "no"
        case str():
            return value
        case int():
            return f"{value:,}"
    if value is None or not math.isfinite(value):
        return UNDEFINED
    return f"{value:z,.{digits}f}".replace("-", "\N{MINUS SIGN}")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[str], most: int = 6) -> str:
    """As in `a, b and c`, or `a, b and 7 more`."""
    items = list(names)
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def suggestion(typed: str, known: list[str]) -> str:
    """The known name that was probably meant, or else all of them."""
    close = get_close_matches(typed.casefold(), known, 1)
    return f"Did you mean `{close[0]}`?" if close else f"Choose from {', '.join(known)}."

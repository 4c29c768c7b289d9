"""When a file starts. Dates are often anonymised, so the time of day has to be enough."""

import datetime
import math
from collections.abc import Iterable
from dataclasses import dataclass

DAY = 86_400


@dataclass(frozen=True, repr=False)  # A date identifies a patient, so it stays out of logs.
class ClockTime:
    """`seconds` since midnight. `date` is None where it is anonymised or absent."""

    seconds: float
    date: datetime.date | None = None

    @classmethod
    def of(cls, moment: datetime.datetime, later: float = 0.0) -> ClockTime:
        """A moment, or so many seconds `later`."""
        seconds = 3600 * moment.hour + 60 * moment.minute + moment.second + moment.microsecond / 1e6
        return cls(seconds + later, moment.date())

    def seconds_after(self, other: ClockTime) -> float:
        """Without both dates, the two are taken to lie within 12 hours of each other."""
        difference = self.seconds - other.seconds
        if self.date is None or other.date is None:
            return (difference + DAY / 2) % DAY - DAY / 2
        return (self.date - other.date).days * DAY + difference

    @property
    def may_be_placeholder(self) -> bool:
        """Writers that know no start time put midnight, with no date."""
        return self.date is None and self.seconds == 0


def time_of_day(start: ClockTime | None) -> float:
    """Seconds since midnight, or NaN if there is no start time that can be believed."""
    return math.nan if start is None or start.may_be_placeholder else start.seconds % DAY


def clock_texts(times: Iterable[float]) -> list[str | None]:
    """Seconds since some midnight as hh:mm:ss, and None for NaN."""
    wholes = (None if math.isnan(time) else round(time) % DAY for time in times)
    return [
        None if whole is None else f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}"
        for whole in wholes
    ]


def calendar_date(day: int, month: int, year: int) -> datetime.date | None:
    """Two-digit years run from 1985 to 2084. 1 January 1985 is EDF's anonymised date."""
    if year < 100:
        year += 1900 if year >= 85 else 2000
    try:
        date = datetime.date(year, month, day)
    except ValueError:
        return None
    return None if date == datetime.date(1985, 1, 1) else date

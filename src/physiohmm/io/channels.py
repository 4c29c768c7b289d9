"""Finding a channel by its name, and scaling it to microvolts."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from physiohmm.errors import InputError

# Headers are read as Latin-1, so the micro sign differs with the writer's encoding.
_MICRO_SIGNS = (b"\xb5", b"\xc2\xb5", b"\xce\xbc", b"\x83\xca", b"\xe6")
_MICRO = ("u", "micro", "\N{MICRO SIGN}", *(sign.decode("latin-1") for sign in _MICRO_SIGNS))
_PREFIXES = {"": 1e6, "m": 1e3, "milli": 1e3, "n": 1e-3, "nano": 1e-3} | {
    prefix.casefold(): 1.0 for prefix in _MICRO
}


class ChannelInfo(NamedTuple):
    """`rate` is in Hz, and `unit` as the file spells it: blank if it has none."""

    name: str
    rate: float
    unit: str


class Contents(NamedTuple):
    """What a recording's header says. `duration` is in seconds, gaps included."""

    duration: float
    channels: tuple[ChannelInfo, ...]

    @property
    def names(self) -> list[str]:
        return [channel.name for channel in self.channels]


def find_channel(path: Path, names: Sequence[str], wanted: str) -> int:
    """The index of the channel with that name, ignoring case and padding. `#2` is the second."""
    matches = _matches(names, wanted)
    if len(matches) == 1:
        return matches[0]
    message = f"{path}: {'several channels are' if matches else 'no channel is'} named {wanted!r}"
    first, _, second = (part.strip() for part in wanted.partition("-"))
    if matches:
        message += f" (write #{matches[0] + 1} for the first of them)"
    elif second and is_channel(names, first) and is_channel(names, second):
        message += f" (write '{first} minus {second}' for the derivation)"
    raise InputError(f"{message}; it has {', '.join(map(repr, names))}")


def is_channel(names: Sequence[str], wanted: str) -> bool:
    return bool(_matches(names, wanted))


def microvolts_per_unit(
    path: Path, name: str, unit: str, declared: Mapping[str, str]
) -> float | None:
    """The factor to microvolts, from the header's unit or else the declared one; or None."""
    scale = voltage_scale(unit)
    for channel, declared_unit in declared.items():
        if _folded(channel) != _folded(name):
            continue
        if (declared_scale := voltage_scale(declared_unit)) is None:
            raise InputError(f"`units` of {channel!r}: use V, mV, uV or nV")
        if scale not in (None, declared_scale):
            raise InputError(
                f"{path}: `units` gives {channel!r} in {declared_unit}, but the header says "
                f"{unit.strip()}; correct the header, or remove the channel from `units`"
            )
        scale = declared_scale
    return scale


def _matches(names: Sequence[str], wanted: str) -> list[int]:
    spellings = {_folded(wanted), _folded(wanted.encode().decode("latin-1"))}
    ignoring_case = [i for i, name in enumerate(names) if _folded(name) in spellings]
    exact = [i for i in ignoring_case if names[i] == wanted]
    return exact or ignoring_case or [i for i in range(len(names)) if wanted == f"#{i + 1}"]


def voltage_scale(unit: str) -> float | None:
    """The microvolts in one `unit`, or None if that is no voltage."""
    match = re.fullmatch(r"(.*)v(olts?)?", unit.casefold().strip())
    return _PREFIXES.get(match[1]) if match else None


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())

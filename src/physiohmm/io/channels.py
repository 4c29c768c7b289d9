"""Finding a channel by its name, and scaling it to microvolts."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from physiohmm.errors import InputError

# Headers are read as Latin-1, so the micro sign arrives in the guise of each writer's encoding.
_MICRO_SIGNS = (b"\xb5", b"\xc2\xb5", b"\xce\xbc", b"\x83\xca", b"\xe6")
_MICRO = ("u", "micro", "\N{MICRO SIGN}", *(sign.decode("latin-1") for sign in _MICRO_SIGNS))
_PREFIXES = {"": 1e6, "m": 1e3, "milli": 1e3, "n": 1e-3, "nano": 1e-3} | {
    prefix.casefold(): 1.0 for prefix in _MICRO
}


def find_channel(path: Path, names: Sequence[str], wanted: str) -> int:
    """The one channel with that whole name, whatever its case and padding."""
    spellings = {_folded(wanted), _folded(wanted.encode().decode("latin-1"))}
    found = [i for i, name in enumerate(names) if _folded(name) in spellings]
    if len(found) > 1:
        found = [i for i in found if names[i] == wanted] or found
    if len(found) != 1:
        cause = "several channels are" if found else "no channel is"
        raise InputError(f"{path}: {cause} named {wanted!r}; it has {', '.join(map(repr, names))}")
    return found[0]


def microvolts_per_unit(name: str, unit: str, declared: Mapping[str, str]) -> float | None:
    """By the channel's own unit, else by the one declared for it. None if there is neither."""
    scale = _scale(unit)
    for channel, declared_unit in declared.items():
        if scale is None and _folded(channel) == _folded(name):
            scale = _scale(declared_unit)
            if scale is None:
                raise InputError(f"`units` of {channel!r}: use V, mV, uV or nV")
    return scale


def _scale(unit: str) -> float | None:
    match = re.fullmatch(r"(.*)v(olts?)?", unit.casefold().strip())
    return _PREFIXES.get(match[1]) if match else None


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())

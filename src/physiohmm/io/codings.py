"""What the integers in a hypnogram mean. They differ between labs, so they are never guessed."""

import re
from collections.abc import Mapping

from physiohmm.errors import InputError
from physiohmm.tasks.sleep.stages import StageSet

CODINGS: dict[str, dict[int, str]] = {
    "aasm": {0: "W", 1: "N1", 2: "N2", 3: "N3", 4: "REM"},
    "rk": {0: "W", 1: "S1", 2: "S2", 3: "S3", 4: "S4", 5: "REM", 6: "MT", 9: "?"},
    "ucddb": {0: "W", 1: "REM", 2: "S1", 3: "S2", 4: "S3", 5: "S4", 6: "?", 7: "?", 8: "?"},
    "yasa": {-2: "?", -1: "?", 0: "W", 1: "N1", 2: "N2", 3: "N3", 4: "REM"},
    "boas": {-2: "?", 0: "W", 1: "N1", 2: "N2", 3: "N3", 4: "REM", 8: "?"},
    "isruc": {0: "W", 1: "N1", 2: "N2", 3: "N3", 5: "REM"},
}


def code_table(coding: str | Mapping[int, str] | None) -> Mapping[int, str] | None:
    if not isinstance(coding, str):
        return None if coding is None else {int(code): label for code, label in coding.items()}
    if coding.casefold() not in CODINGS:
        raise InputError(
            f"unknown coding {coding!r}: use one of {', '.join(CODINGS)}, or a mapping"
        )
    return CODINGS[coding.casefold()]


def stage_of(label: str, stages: StageSet, codes: Mapping[int, str] | None) -> int | None:
    """As `StageSet.index`, for a label that may be an integer code."""
    number = re.fullmatch(r"([-+]?\d{1,9})([.,]0*)?", label)
    if number is None and re.fullmatch(r"[-+]?\d\.\d+e\+00", label) and float(label) % 1 == 0:
        return stage_of(str(int(float(label))), stages, codes)  # As numpy.savetxt writes them.
    if number is None:
        return stages.index(label)
    code = int(number[1])
    if codes is None:
        stage = stages.index(str(code))
        if stage is None:
            raise InputError(
                f"the label {code} is a bare number, whose meaning differs between labs; set "
                f"`coding` to one of {', '.join(CODINGS)}, or to a mapping such as {{0: W, 1: N1}}"
            )
        return stage
    if code not in codes:
        raise InputError(f"the code {code} is not in `coding`")
    stage = stages.index(codes[code])
    if stage is None:
        raise InputError(f"`coding` makes {code} {codes[code]!r}, which is no stage")
    return stage

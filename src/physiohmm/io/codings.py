"""What the integers in a hypnogram mean. They differ between labs, so they are never guessed."""

import re
from collections.abc import Iterable, Mapping

from physiohmm.errors import InputError
from physiohmm.io.stages import StageSet

CODINGS: dict[str, dict[int, str]] = {
    "aasm": {0: "W", 1: "N1", 2: "N2", 3: "N3", 4: "REM"},
    "rk": {0: "W", 1: "S1", 2: "S2", 3: "S3", 4: "S4", 5: "REM", 6: "MT", 9: "?"},
    "ucddb": {0: "W", 1: "REM", 2: "S1", 3: "S2", 4: "S3", 5: "S4", 6: "?", 7: "?", 8: "?"},
    "yasa": {-2: "?", -1: "?", 0: "W", 1: "N1", 2: "N2", 3: "N3", 4: "REM"},
    "yasa5": {-2: "?", -1: "?", 0: "W", 1: "N1", 2: "N2", 3: "N3", 4: "REM"},
    "yasa4": {-2: "?", -1: "?", 0: "W", 2: "LIGHT", 3: "DEEP", 4: "REM"},
    "yasa3": {-2: "?", -1: "?", 0: "W", 2: "NREM", 4: "REM"},
    "yasa2": {-2: "?", -1: "?", 0: "W", 1: "SLEEP"},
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


def check_unambiguous(
    coding: str | Mapping[int, str] | None, labels: Iterable[str], stages: StageSet
) -> None:
    """YASA uses the same integers for two to five stages, so `yasa` needs them to show which."""
    if not (isinstance(coding, str) and coding.casefold() == "yasa"):
        return
    used = {code for label in set(labels) if (code := _code(label)) is not None}
    for name in ("yasa2", "yasa3", "yasa4"):
        if not used <= CODINGS[name].keys():
            continue
        for code in sorted(used):
            coarse, fine = CODINGS[name][code], CODINGS["yasa5"][code]
            if not _is_same_stage(coarse, fine, stages):
                raise InputError(
                    f"holds only the codes {', '.join(map(str, sorted(used)))}, so YASA's {code} "
                    f"may mean {coarse} or {fine}; set `coding` to {name} or yasa5"
                )


def _is_same_stage(first: str, second: str, stages: StageSet) -> bool:
    try:
        return stages.index(first) == stages.index(second)
    except InputError:  # One of them is too coarse for these stages.
        return first == second


def _code(label: str) -> int | None:
    if number := re.fullmatch(r"([-+]?\d{1,9})([.,]0*)?", label):
        return int(number[1])
    if re.fullmatch(r"[-+]?\d\.\d+e\+00", label) and float(label) % 1 == 0:
        return int(float(label))  # As numpy.savetxt writes them.
    return None


def stage_of(label: str, stages: StageSet, codes: Mapping[int, str] | None) -> int | None:
    """As `StageSet.index`, for a label that may be an integer code."""
    code = _code(label)
    if code is None:
        return stages.index(label)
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

"""Pairing recordings with hypnograms, and guessing subjects, from file names."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

# Words that describe a file's content, and so do not identify its subject.
_ROLE = re.compile(
    r"psgs?|eeg|edfs?|raw|signals?|recordings?|polysomnography|features|data|sleep|nsrr|profusion"
    r"|hyp|hypno(grams?)?|(sleep)?(stages?|staging|scoring|scores?)|annot(ations?)?|events|labels?",
    re.IGNORECASE,
)
_SLEEP_EDF = re.compile(r"(S[CT][47]\d\d)\d([A-Z][A-Z0-9])?(?!\d)", re.IGNORECASE)
_OCCASION = re.compile(
    r"(?<![^\W_])((19|20)\d\d-?[01]\d-?[0-3]\d|baseline|follow-?up|pre|post|shhs\d)(?![^\W_])"
    r"|(?<![^\W\d_])(night|visit|ses|session|day|nap|run|part)[-_]?\d*(?![^\W\d_])",
    re.IGNORECASE,
)
_NAMED_SUBJECT = re.compile(
    r"(?<![^\W_])(sub-[a-z0-9]+|(sub|subj|subject|participant|patient|pat|id)[-_]?\d+|[sp]\d+)",
    re.IGNORECASE,
)


def pair(recordings: Sequence[Path], others: Sequence[Path]) -> dict[Path, list[Path]]:
    """For each recording, the other files whose names fit it and no other recording."""
    if not recordings or not others:
        return {}
    top = _common_folder([*recordings, *others])
    pairs: dict[Path, list[Path]] = {}
    # The two kinds lie together, or each in a tree of its own.
    for recording_root, other_root in [
        (top, top),
        (_common_folder(recordings), _common_folder(others)),
    ]:
        taken = {file for files in pairs.values() for file in files}
        named = defaultdict(list)
        for file in others:
            if file not in taken:
                named[_key(file, other_root)].append(file)
        keys = {file: _key(file, recording_root) for file in recordings}
        counts = Counter(keys.values())
        pairs = {f: named[k] for f, k in keys.items() if counts[k] == 1 and named[k]} | pairs
    # A plain `hypnogram.txt` belongs to the only recording in its folder.
    folders = Counter(file.parent for file in recordings)
    alone = {file.parent: file for file in recordings if folders[file.parent] == 1}
    plain = defaultdict(list)
    for file in others:
        if file.parent in alone and not _words(_stem(file)):
            plain[alone[file.parent]].append(file)
    return plain | pairs


def recording_names(files: Sequence[Path]) -> list[str]:
    """Distinct names that are safe as file names and in a spreadsheet."""
    names = [_safe(_words(_stem(file))) for file in files]
    if not all(names) or len({name.casefold() for name in names}) < len(names):
        top = _common_folder(files)
        names = [_safe(_path_words(file, top)) or "recording" for file in files]
    seen: Counter[str] = Counter()
    for i, name in enumerate(names):
        seen[name.casefold()] += 1
        if seen[name.casefold()] > 1:
            names[i] = f"{name}.{seen[name.casefold()]}"
    return names


def subject_names(files: Sequence[Path], names: Sequence[str]) -> list[str]:
    """Guess each file's subject. In doubt it merges two people, which cannot cause leakage."""
    top = _common_folder(files)
    spellings: dict[str, str] = {}
    subjects = []
    for file, name in zip(files, names, strict=True):
        whole = _safe(_path_words(file, top))
        if night := _SLEEP_EDF.match(file.name):
            subject = night[1]
        elif named := _NAMED_SUBJECT.search(whole):
            subject = named[0]
        else:
            subject = _person(name.partition(".")[0]) or _person(whole) or name
        subjects.append(spellings.setdefault(subject.casefold(), subject))
    return subjects


def _person(name: str) -> str:
    """Without words for the occasion, and up to the first number: `slp01a-0128` gives `slp01`."""
    name = "-".join(filter(None, re.split(r"[-_]+", _OCCASION.sub("", name))))
    numbered = re.match(r".*?\d{5,}|\D*\d+", name)
    return numbered[0] if numbered else name


def _key(file: Path, top: Path) -> tuple[str, ...]:
    return tuple(word.casefold() for word in _path_words(file, top))


def _path_words(file: Path, top: Path) -> list[str]:
    """The words of its folders, unless its name repeats them, and of its name."""
    name_words = _words(_stem(file))
    folders = [_words(folder) for folder in file.parent.relative_to(top).parts]
    return [
        word for words in folders if not set(words) <= set(name_words) for word in words
    ] + name_words


def _words(text: str) -> list[str]:
    words = [word for word in re.split(r"[\W_]+", text) if word and not _ROLE.fullmatch(word)]
    # Sleep-EDF ends a name with letters for the recorder and the scorer.
    return [word[:6] if _SLEEP_EDF.fullmatch(word) else word for word in words]


def _stem(file: Path) -> str:
    return re.sub(r"(?i)\.(edf|bdf|rec|fif)$", "", file.stem)  # As in `night.edf.xml`.


def _safe(words: Sequence[str]) -> str:
    return "-".join(words).encode()[:190].decode(errors="ignore")


def _common_folder(files: Sequence[Path]) -> Path:
    return Path(os.path.commonpath([file.parent for file in files]))

"""Proposing a recording's channels from their names."""

import re

from physiohmm.io.channels import ChannelInfo, Contents

# In order of preference. A pattern must match a whole word of the name.
_WANTED = {
    "eeg": ["c4", "c3", "fpz", "cz", "f4", "f3", "eeg[0-9]?", "o[12]", "fp[12]", "[fp]z"],
    "eog": ["e1|loc|eogl|leog", "e2|roc|eogr|reog", "h?eog[0-9]?"],
    "emg": ["chin[0-9z]?|submental|mentalis", "emg[0-9]?"],
    "ecg": ["mlii|ii", "e[ck]g[0-9]?", "i|v[1-6]", "iii|av[rlf]|ml(i|iii|[1-6])|mcl[1-6]|c[msc]5"],
}
_LIMBS = re.compile(r"leg|tib|arm|\b[lr]at\b")
_MASTOIDS = {"c4": "m1|a1", "c3": "m2|a2", "f4": "m1|a1", "f3": "m2|a2"}
_SLOWEST_RATE = 50  # Hz. A slower channel is an envelope or a trend.


def propose_channels(contents: Contents) -> dict[str, list[ChannelInfo]]:
    """For each kind that the names reveal, one channel, or two of which to take the difference."""
    usable = [
        channel
        for channel in contents.channels
        if channel.rate >= _SLOWEST_RATE and not _LIMBS.search(channel.name.casefold())
    ]
    chosen = {}
    # `EOG E1-Fpz` is no EEG, so the other kinds come first.
    for kind in ("eog", "emg", "ecg", "eeg"):
        matches = [c for pattern in _WANTED[kind] for c in usable if _has_word(c, pattern)]
        if matches:
            chosen[kind] = [matches[0], *_mastoid(matches[0], usable)]
        usable = [channel for channel in usable if channel not in matches]
    return chosen


def _mastoid(channel: ChannelInfo, channels: list[ChannelInfo]) -> list[ChannelInfo]:
    """The opposite mastoid, where both are stored as single electrodes."""
    pattern = _MASTOIDS.get(_electrode(channel))
    return [
        other
        for other in channels
        if pattern and other.rate == channel.rate and re.fullmatch(pattern, _electrode(other))
    ][:1]


def _electrode(channel: ChannelInfo) -> str:
    return " ".join(word for word in _words(channel) if word not in ("eeg", "ref"))


def _has_word(channel: ChannelInfo, pattern: str) -> bool:
    return any(re.fullmatch(f"({pattern})([am][12])?", word) for word in _words(channel))


def _words(channel: ChannelInfo) -> list[str]:
    return re.findall(r"[a-z0-9]+", channel.name.casefold())

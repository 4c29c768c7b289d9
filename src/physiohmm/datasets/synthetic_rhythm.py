"""Synthetic beat times with episodes of fibrillation, for the demo. They prove nothing."""

from pathlib import Path

import numpy as np

from physiohmm.arrays import Floats

_SINUS_SECONDS, _FIBRILLATION_SECONDS = (120, 900), (40, 500)


def simulate_rhythm(rng: np.random.Generator, seconds: float) -> tuple[Floats, Floats]:
    """Beat times (beats,), and the start and end of each episode (episodes, 2)."""
    shortest, longest = np.transpose([_SINUS_SECONDS, _FIBRILLATION_SECONDS])
    lengths = rng.uniform(shortest, longest, (int(seconds), 2))
    episodes = lengths.cumsum().round().reshape(-1, 2)
    episodes = episodes[episodes[:, 0] < seconds].clip(max=seconds)
    usual, breathing, ectopy = rng.uniform([0.7, 0.01, 0.0], [1.1, 0.06, 0.06])
    edges, beats = episodes.ravel(), [0.5]
    while (time := beats[-1]) < seconds:
        sinus = usual * (1 + breathing * np.sin(1.5 * time) + rng.normal(0, 0.01))
        if edges.searchsorted(time) % 2:
            beats.append(time + 0.25 + 0.5 * usual * rng.lognormal(0, 0.35))
        elif rng.random() < ectopy:
            beats += [time + 0.65 * sinus, time + 2 * sinus]
        else:
            beats.append(time + sinus)
    times = np.array(beats)
    return times[times < seconds], episodes


def write_rhythm(beats: Path, episodes: Path, *, subject: int, seconds: float) -> None:
    """Write one subject's beat times, and their episodes as an event table."""
    times, spans = simulate_rhythm(np.random.default_rng([4, subject]), seconds)
    np.savetxt(beats, times, "%.3f")
    rows = [f"{start:g}\t{end - start:g}\tAFIB\n" for start, end in spans]
    episodes.write_text("".join(["onset\tduration\tlabel\n", *rows]))

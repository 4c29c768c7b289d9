"""Data augmentation: excerpts of the training recordings, put into other rhythms.

A few dozen patients show few kinds of arrhythmia, and trees would learn those patients.
So excerpts of each one's sinus rhythm are also re-timed, and their shapes changed to match.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.models.training_set import TrainingSet
from physiohmm.tasks.beats.classes import F, N, Q, S, V
from physiohmm.tasks.beats.features import Beats
from physiohmm.tasks.beats.models import atrial_rhythms, ventricular_rhythms
from physiohmm.tasks.beats.models.excerpt import Excerpt, log_uniform

Rhythm = Callable[[Excerpt, np.random.Generator], None]
DonorRhythm = Callable[[Excerpt, Floats, np.random.Generator], None]

_BEATS_PER_EXCERPT = 24  # labelled beats for each excerpt that is drawn
_N_EXCERPTS = (32, 3000)  # the fewest and the most
_SHORTEST = 30  # beats of a recording from which excerpts are drawn
_LENGTHS = (100, 300)  # beats
_STRIP_LENGTHS = (8, 20)  # beats, as in an ECG of ten seconds
_FASTEST = 0.28  # seconds between beats
_REGULAR = 0.06  # the median change between intervals, below which a rhythm counts as sinus
_SHARE_UNCHANGED = 0.1
_FEWEST_DONATED = 10  # beats
_PACED_SHARE = 0.1  # of a recording; fewer Q beats are unclassifiable ones, and not paced


def augmented(data: TrainingSet[Beats], rng: np.random.Generator) -> Iterator[Excerpt]:
    """Excerpts in random rhythms, at random heart rates and at times with noise."""
    recordings = []
    for beats, labels in zip(data.sequences, data.labels, strict=True):
        if (known := (labels >= 0) & np.isfinite(beats.intervals)).sum() >= _SHORTEST:
            recordings.append(Excerpt(beats.shapes[known], beats.intervals[known], labels[known]))
    rhythms, weights = zip(*_rhythms(recordings), strict=True)
    count = int(np.clip(data.n_labelled // _BEATS_PER_EXCERPT, *_N_EXCERPTS))
    for recording in islice(cycle(recordings), count):
        excerpt = recording.piece(int(rng.integers(*_LENGTHS)), rng)
        is_changed = _is_sinus_rhythm(excerpt) and rng.random() > _SHARE_UNCHANGED
        if is_changed:
            _change(excerpt, rhythms[rng.choice(len(rhythms), p=weights / np.sum(weights))], rng)
        excerpt.intervals[:] *= rng.lognormal(0, 0.15)
        if rng.random() < (0.1 if is_changed else 0.5):
            _add_noise(excerpt, rng)
        yield excerpt
        if rng.random() < 0.5:
            strip = excerpt.piece(int(rng.integers(*_STRIP_LENGTHS)), rng)
            strip.intervals[0] = np.nan
            yield strip


def _rhythms(recordings: list[Excerpt]) -> list[tuple[Rhythm, int]]:
    """The rhythms for which the recordings have the beats, and how often each is drawn."""
    rhythms: list[tuple[Rhythm, int]] = [
        (atrial_rhythms.atrial_ectopy, 7),
        (atrial_rhythms.atrial_tachycardia, 2),
        (atrial_rhythms.sick_sinus, 3),
        (atrial_rhythms.pauses, 2),
        (atrial_rhythms.sinus_arrhythmia, 2),
        (atrial_rhythms.fibrillation, 4),
        (atrial_rhythms.flutter, 1),
    ]
    ventricular, paced = _donors(recordings, V, 0), _donors(recordings, Q, _PACED_SHARE)
    if ventricular:
        rhythms.append((partial(_from_donor, ventricular_rhythms.ectopy, ventricular), 5))
    if ventricular and _donors(recordings, F, 0):
        rhythms.append((partial(_from_donor, ventricular_rhythms.fusion, ventricular), 1))
    if paced:
        rhythms += [
            (partial(_from_donor, ventricular_rhythms.pacing, paced), 1),
            (atrial_rhythms.steady_rate, 2),
        ]
    if paced and ventricular:
        rhythms += [
            (partial(_from_donor, ventricular_rhythms.pacing_with_spikes, ventricular), 3),
            (partial(_from_donor, ventricular_rhythms.bundle_branch_block, ventricular), 4),
        ]
    return rhythms


def _donors(recordings: list[Excerpt], label: int, least_share: float) -> list[Floats]:
    """The shapes (beats, samples) of one class, from each recording that has enough of them."""
    return [
        recording.shapes[recording.labels == label]
        for recording in recordings
        if (recording.labels == label).sum() >= max(_FEWEST_DONATED, least_share * len(recording))
    ]


def _from_donor(
    rhythm: DonorRhythm, donors: list[Floats], excerpt: Excerpt, rng: np.random.Generator
) -> None:
    rhythm(excerpt, donors[int(rng.integers(len(donors)))], rng)


def _is_sinus_rhythm(excerpt: Excerpt) -> bool:
    unrest = np.median(np.abs(np.diff(np.log(excerpt.intervals))))
    return bool(unrest <= _REGULAR and excerpt.sinus.mean() >= 0.5)


def _change(excerpt: Excerpt, rhythm: Rhythm, rng: np.random.Generator) -> None:
    original = excerpt.intervals.copy()
    rhythm(excerpt, rng)
    np.maximum(excerpt.intervals, _FASTEST, out=excerpt.intervals)
    excerpt.add_previous_t((excerpt.intervals < 0.9 * original) & np.isin(excerpt.labels, [N, S]))


def _add_noise(excerpt: Excerpt, rng: np.random.Generator) -> None:
    """Bursts of noise, from that of muscles to that of a moving electrode."""
    from scipy.ndimage import gaussian_filter1d

    noisy = excerpt.episodes(log_uniform(3, 30, rng), log_uniform(2, 30, rng), rng)
    noise = gaussian_filter1d(rng.normal(size=excerpt.shapes.shape), log_uniform(1, 15, rng))
    noise *= log_uniform(0.03, 0.25, rng) / noise.std() * rng.lognormal(0, 0.4, (len(noise), 1))
    excerpt.shapes[noisy] += (noise - np.median(noise, axis=1, keepdims=True))[noisy]

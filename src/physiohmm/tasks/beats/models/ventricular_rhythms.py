"""Simulated rhythms with wide QRS complexes. Each function changes an excerpt in place.

The complexes come from a `donor`, the shapes (beats, samples) of one recording's ventricular or
paced beats. The same shapes serve as ectopic, paced and conducted beats, so that the trees must
tell these apart by their timing, P waves and pacing spikes.
"""

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.tasks.beats.classes import F, N, Q, S, V
from physiohmm.tasks.beats.models.atrial_rhythms import fibrillation, premature_beats, steady_rate
from physiohmm.tasks.beats.models.excerpt import TIMES, Excerpt, delayed, log_uniform, p_waves

_WIDE_ONSET = -0.09  # seconds from the centre of a wide complex


def ectopy(excerpt: Excerpt, donor: Floats, rng: np.random.Generator) -> None:
    """Ventricular beats, alone and in runs."""
    ectopic = premature_beats(excerpt, rng.uniform(0.5, 1.1), rng)
    excerpt.shapes[ectopic] = _one_focus(donor, ectopic.sum(), rng)
    excerpt.labels[ectopic] = V


def fusion(excerpt: Excerpt, donor: Floats, rng: np.random.Generator) -> None:
    """Beats that come on time, and are partly normal and partly ventricular."""
    fused = excerpt.episodes(log_uniform(2, 40, rng), 1, rng) & excerpt.sinus
    wide = _without_p(_one_focus(donor, fused.sum(), rng))
    share = rng.uniform(0.25, 0.6, (fused.sum(), 1))
    excerpt.shapes[fused] += share * (wide - _without_p(excerpt.shapes[fused]))
    excerpt.retime(fused, rng.uniform(0.92, 1), 0, rng)
    excerpt.labels[fused] = F


def bundle_branch_block(excerpt: Excerpt, donor: Floats, rng: np.random.Generator) -> None:
    """Wide complexes that follow the excerpt's own P waves, or fibrillation."""
    conducted = np.isin(excerpt.labels, [N, S])
    atrial = delayed(p_waves(excerpt.shapes[conducted]), -int(rng.integers(4)))
    wide = _without_p(_one_focus(donor, conducted.sum(), rng))
    excerpt.shapes[conducted] = wide + rng.uniform(0.4, 1) * atrial
    if (draw := rng.random()) < 0.15:
        fibrillation(excerpt, rng)
    elif draw < 0.85:
        steady_rate(excerpt, rng)


def pacing(excerpt: Excerpt, donor: Floats, rng: np.random.Generator) -> None:
    """A donor's paced beats at a fixed rate, throughout or on demand."""
    paced = np.isin(excerpt.labels, [N, Q])
    if rng.random() < 0.5:
        paced &= excerpt.episodes(log_uniform(3, 50, rng), log_uniform(5, 100, rng), rng)
    excerpt.shapes[paced] = _one_focus(donor, paced.sum(), rng)
    interval = float(np.median(excerpt.intervals)) * rng.uniform(1, 1.2)
    excerpt.hold_rate(paced, max(interval, 0.65), rng)
    excerpt.labels[paced] = Q


def pacing_with_spikes(excerpt: Excerpt, donor: Floats, rng: np.random.Generator) -> None:
    """Paced beats made of a spike and a donor's wide complex, since few patients are paced."""
    onset, width = rng.uniform(-0.085, -0.045), rng.uniform(0.005, 0.009)
    height = rng.choice([-1, 1]) * log_uniform(0.15, 3, rng) * np.median(np.ptp(donor, axis=1))
    shapes: Floats = _without_p(donor) + height * np.exp(-0.5 * ((TIMES - onset) / width) ** 2)
    # A tall spike draws the beat's mark to itself.
    energy = np.gradient(shapes, axis=1) ** 2 * (np.abs(TIMES) < 0.1)
    centres = energy @ TIMES / (energy.sum(axis=1) + 1e-12)
    shapes = delayed(shapes, -np.rint(centres / (TIMES[1] - TIMES[0])).astype(int)[:, None])
    atrial = p_waves(excerpt.shapes)
    pacing(excerpt, shapes / np.median(np.ptp(shapes, axis=1)), rng)
    # The atria go on beating, at no fixed time before the paced beat.
    paced = excerpt.labels == Q
    excerpt.shapes[paced] += delayed(atrial[paced], rng.integers(-20, 70, (paced.sum(), 1)))


def _one_focus(donor: Floats, count: int | np.integer, rng: np.random.Generator) -> Floats:
    """(count, samples) beats that resemble one of the donor's, as another lead might see them."""
    distances = ((donor - donor[rng.integers(len(donor))]) ** 2).sum(axis=1)
    rows = rng.choice(np.argsort(distances)[: max(5, len(donor) // 3)], count)
    return np.asarray(donor[rows] * rng.choice([-1, 1]) * rng.lognormal(0, 0.3))


def _without_p(shapes: Floats) -> Floats:
    return shapes - p_waves(shapes, _WIDE_ONSET)

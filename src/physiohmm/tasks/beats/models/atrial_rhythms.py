"""Simulated supraventricular rhythms. Each function changes an excerpt of sinus rhythm in place.

Those with ectopic beats come with lookalikes that have none, so that an early beat or a pause
alone proves nothing.
"""

import numpy as np

from physiohmm.arrays import Booleans
from physiohmm.tasks.beats.classes import N, S
from physiohmm.tasks.beats.models.excerpt import TIMES, Excerpt, log_uniform, p_waves, with_other_p


def premature_beats(excerpt: Excerpt, coupling: float, rng: np.random.Generator) -> Booleans:
    """Choose and re-time them: from rare single ones to runs with few sinus beats between."""
    together = 1.0 if rng.random() < 0.5 else log_uniform(1, 15, rng)
    ectopic = excerpt.episodes(log_uniform(1, 40, rng), together, rng) & excerpt.sinus
    excerpt.retime(ectopic, coupling, 0.05, rng)
    excerpt.retime(np.roll(ectopic, 1) & ~ectopic, rng.uniform(1, 1.3), 0.05, rng)
    return ectopic


def atrial_ectopy(excerpt: Excerpt, rng: np.random.Generator) -> None:
    """Premature atrial beats, alone and in short runs."""
    _make_ectopic(excerpt, premature_beats(excerpt, rng.uniform(0.45, 0.85), rng), rng)


def atrial_tachycardia(excerpt: Excerpt, rng: np.random.Generator) -> None:
    """Long runs that start and stop abruptly."""
    ectopic = excerpt.episodes(log_uniform(30, 150, rng), log_uniform(15, 100, rng), rng)
    ectopic &= excerpt.sinus
    excerpt.retime(ectopic, rng.uniform(0.45, 0.72), 0, rng)
    excerpt.retime(np.roll(ectopic, 1) & ~ectopic, rng.uniform(1, 1.4), 0, rng)
    _make_ectopic(excerpt, ectopic, rng)


def sick_sinus(excerpt: Excerpt, rng: np.random.Generator) -> None:
    """Atrial runs between slow sinus beats, which they may outnumber."""
    ectopic = excerpt.episodes(log_uniform(1, 5, rng), log_uniform(1.5, 12, rng), rng)
    ectopic &= excerpt.sinus
    slow = (excerpt.labels == N) & ~ectopic
    excerpt.retime(ectopic, rng.uniform(0.6, 1), rng.uniform(0.01, 0.06), rng)
    excerpt.retime(slow, rng.uniform(1.3, 2.6), rng.uniform(0.03, 0.2), rng)
    _make_ectopic(excerpt, ectopic, rng)


def pauses(excerpt: Excerpt, rng: np.random.Generator) -> None:
    """Sinus pauses and stretches of 2:1 block, around which all beats are normal."""
    together = 1.0 if rng.random() < 0.6 else log_uniform(2, 60, rng)
    late = excerpt.episodes(log_uniform(4, 80, rng), together, rng) & excerpt.sinus
    excerpt.retime(late, rng.uniform(1.5, 2.4), 0.05, rng)


def sinus_arrhythmia(excerpt: Excerpt, rng: np.random.Generator) -> None:
    """A rate that follows the breath."""
    breath = np.cumsum(rng.normal(2 * np.pi / rng.uniform(3, 10), 0.4, len(excerpt)))
    excerpt.intervals[:] *= np.exp(rng.uniform(0.04, 0.16) * np.sin(breath))


def steady_rate(excerpt: Excerpt, rng: np.random.Generator) -> None:
    """Sinus rhythm that is as regular as a pacemaker, as it is in many old hearts."""
    excerpt.hold_rate(excerpt.sinus, float(np.median(excerpt.intervals)), rng)


def fibrillation(excerpt: Excerpt, rng: np.random.Generator) -> None:
    """Random intervals and f waves instead of P waves, throughout or from some beat on."""
    onset = rng.integers(-len(excerpt), len(excerpt) // 2)
    during = excerpt.sinus & (np.arange(len(excerpt)) >= onset)
    excerpt.retime(during, rng.uniform(0.6, 1.2), rng.uniform(0.1, 0.3), rng)
    phases = rng.uniform(0, 2 * np.pi, (during.sum(), 1))
    quiver = rng.uniform(0, 0.04) * np.sin(2 * np.pi * rng.uniform(5, 8) * TIMES + phases)
    excerpt.shapes[during] += quiver - p_waves(excerpt.shapes[during])


def flutter(excerpt: Excerpt, rng: np.random.Generator) -> None:
    """Flutter waves, of which every second, third or fourth is conducted."""
    during, cycle = excerpt.sinus, rng.uniform(0.2, 0.27)
    excerpt.intervals[during] = cycle * rng.choice(
        [2, 3, 4], during.sum(), p=rng.dirichlet([2] * 3)
    )
    excerpt.retime(during, 1, rng.uniform(0.03, 0.1), rng)
    phases = rng.normal(rng.uniform(0, 2 * np.pi), 0.8, (during.sum(), 1))
    waves = rng.uniform(0.02, 0.08) * np.sin(2 * np.pi * TIMES / cycle + phases)
    excerpt.shapes[during] += waves - p_waves(excerpt.shapes[during])


def _make_ectopic(excerpt: Excerpt, ectopic: Booleans, rng: np.random.Generator) -> None:
    excerpt.shapes[ectopic] = with_other_p(excerpt.shapes[ectopic], rng)
    excerpt.labels[ectopic] = S

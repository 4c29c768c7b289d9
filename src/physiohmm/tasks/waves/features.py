"""Features for ECG wave delineation. Only the signal is stored; they are computed in windows."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.io.archive import stored
from physiohmm.signals.ecg import RATE
from physiohmm.signals.filters import Filter, reflected

STRIDE = 2  # samples in a step
STEP_RATE = RATE / STRIDE
REACH = 6 * RATE  # samples either side on which a step's features depend
_SCALES = (1, 2, 4, 8, 16)  # samples


@stored
@dataclass(frozen=True, eq=False)
class Leads:
    """Each of `signals` is (time,) in standard form. The first is the one that is delineated.

    `beats` are detected times, which tell the unmarked beats of a reference from pauses.
    """

    signals: tuple[Floats, ...]
    beats: Floats


def derivatives(ecg: Floats) -> Floats:
    """(steps, 10) slope and curvature at five scales, of an ECG (time,) without NaN."""
    columns = [derivative(ecg, scale, order) for scale in _SCALES for order in (1, 2)]
    return compressed(np.column_stack(columns))


def derivative(ecg: Floats, scale: float, order: int) -> Floats:
    """(steps,) a Gaussian derivative of an ECG (time,), at a `scale` in samples."""
    gaussian, reach = _derivative_filter(scale, order)
    return gaussian(reflected(ecg, reach), 0, -(-len(ecg) // STRIDE), -reach)


@cache
def _derivative_filter(scale: float, order: int) -> tuple[Filter, int]:
    """The filter, and the samples to either side that it reads."""
    from scipy.ndimage import gaussian_filter1d

    reach = int(5 * scale + 0.5)
    kernel = gaussian_filter1d(np.pad([1.0], reach), scale, 0, order, mode="constant", radius=reach)
    return Filter.of(kernel * scale**order, down=STRIDE), reach


def compressed(values: Floats) -> Floats:
    """Arcsinh compression: linear for a small P wave, and logarithmic for the QRS complex."""
    return np.asarray(np.arcsinh(values * np.float32(100)))

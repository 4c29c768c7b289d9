"""Networks that tell which part of the cardiac cycle each step is in."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.io.archive import stored
from physiohmm.markov.probability import log_softmax
from physiohmm.models.classifiers.network import Network
from physiohmm.models.classifiers.network_training import (
    STEPS_PER_UPDATE,
    TrainingConfig,
    fit_frame_network,
)
from physiohmm.models.curves import TrainingCurve
from physiohmm.models.hybrid import Classifier, ClassifierFit
from physiohmm.models.settings import Hybrid
from physiohmm.models.training_set import TrainingSet
from physiohmm.quantization.projection import Projection, fit_scaling
from physiohmm.tasks.waves.cycle import PARTS
from physiohmm.tasks.waves.features import STRIDE
from physiohmm.tasks.waves.models.augmentation import augmented
from physiohmm.tasks.waves.models.frames import FRAME, frame_inputs
from physiohmm.tasks.waves.models.released_inputs import surroundings

Data = TrainingSet[Floats]
Member = tuple[Network, Floats]

# A pass shows each marked step once at each place in a frame, on average. The passes and updates
# are those of the widest network. A narrower one needs more of them to be as exact.
_PASSES = 25
_FEWEST_UPDATES, _MOST_UPDATES = 200, 2000
_AUGMENTED_STEPS_PER_UPDATE = 1000  # so that each altered frame is seen about six times
_MOST_AUGMENTED_STEPS = 10_000_000  # to bound the memory
_FEWEST_CHANNELS, _MOST_CHANNELS = 20, 40
_HIDDEN_PER_CHANNEL = 2.4
_EXCERPTS_FOR_SCALING = 200
_FRAMES_AT_ONCE = 2000  # so that a network's layers stay in the processor's cache


@stored
@dataclass(eq=False, repr=False)
class WaveNetworks(Classifier[Hybrid, Floats, Floats, Data, Member]):
    """A sequence is an ECG (time,) without NaN, and its training labels are the cycle's parts.

    Attributes
    ----------
    frame : int
        The steps that a network scores at once. It is 1 in older stored models, which read other
        inputs.
    scaling : Projection
    members : tuple of Network
    """

    frame: int = 1
    scaling: Projection = field(init=False)
    members: tuple[Network, ...] = field(init=False)

    def prepare(self, settings: Hybrid, data: Data, rng: np.random.Generator) -> Data:
        # Altered copies set the scale, since an input may hardly vary in the recordings alone.
        chosen = rng.permutation(len(data.sequences))[:_EXCERPTS_FOR_SCALING]
        copies = [augmented(data.sequences[i], data.labels[i], rng)[0] for i in chosen]
        self.scaling = fit_scaling(np.concatenate([frame_inputs(ecg)[::3] for ecg in copies]))
        return data

    def train_member(
        self, settings: Hybrid, prepared: Data, member: int, rng: np.random.Generator
    ) -> Member:
        assert prepared.trusted is not None
        excerpts = list(zip(prepared.sequences, prepared.labels, prepared.trusted, strict=True))
        updates = _updates(settings, prepared)
        n_steps = min(updates * _AUGMENTED_STEPS_PER_UPDATE, _MOST_AUGMENTED_STEPS)
        copies = max(1, n_steps // sum(map(len, prepared.labels)))
        inputs, targets = [], []
        for ecg, marked, trusted in excerpts * copies:
            copy, parts = augmented(ecg, np.where(trusted, marked, -1), rng)
            inputs.append(self._inputs(copy).astype(np.float16, order="C"))
            parts = np.pad(parts, (0, -len(parts) % FRAME), constant_values=-1)
            targets.append(parts.reshape(-1, FRAME))
        # The narrowest network has no units to spare.
        channels = _channels(settings)
        dropout = float(np.interp(channels, [_FEWEST_CHANNELS, _MOST_CHANNELS], [0, 0.1]))
        config = TrainingConfig(
            settings.hidden, updates, rate=1.5e-2, dropout=dropout, drift=0.0, channels=channels
        )
        return fit_frame_network(inputs, targets, len(PARTS), config, rng)

    def combine(self, settings: Hybrid, prepared: Data, members: Sequence[Member]) -> ClassifierFit:
        self.members = tuple(network for network, _ in members)
        curves = [
            TrainingCurve(history, "scheduled", True, group="network") for _, history in members
        ]
        passes = round(_updates(settings, prepared) * STEPS_PER_UPDATE / prepared.n_labelled)
        return ClassifierFit(curves, {"passes": passes})

    def log_scores(self, sequence: Floats) -> Floats:
        inputs, reach = self._inputs(sequence), sum(self.members[0].dilations)
        first, last = inputs[:1].T.repeat(reach, axis=1), inputs[-1:].T.repeat(reach, axis=1)
        padded = np.concatenate([first, inputs.T, last], axis=1).T
        # The parts come first in memory, since NumPy is slow to reduce a short last axis.
        logits = np.empty((len(PARTS), len(inputs), self.frame), np.float32)
        for start in range(0, len(inputs), _FRAMES_AT_ONCE):
            block = padded[start : start + _FRAMES_AT_ONCE + 2 * reach]
            outputs = reduce(np.add, (network.run(block).T for network in self.members))
            for place in range(self.frame):
                scores = outputs[place * len(PARTS) : (place + 1) * len(PARTS), reach:-reach]
                logits[:, start : start + _FRAMES_AT_ONCE, place] = scores
        n_steps = -(-len(sequence) // STRIDE)
        return log_softmax(logits.reshape(len(PARTS), -1).T[:n_steps] / len(self.members))

    def describe(self, settings: Hybrid) -> str:
        return (
            f"averaged {len(self.members)} neural networks with {settings.hidden} units in the "
            "first hidden layer"
        )

    def _inputs(self, ecg: Floats) -> Floats:
        values = surroundings(ecg) if self.frame == 1 else frame_inputs(ecg)
        values -= self.scaling.centre.astype(np.float32)
        values /= self.scaling.spread.astype(np.float32)
        return values


def _channels(settings: Hybrid) -> int:
    """The width of the convolutions, which take most of the time."""
    return min(max(int(settings.hidden / _HIDDEN_PER_CHANNEL), _FEWEST_CHANNELS), _MOST_CHANNELS)


def _updates(settings: Hybrid, data: Data) -> int:
    updates = -(-(settings.passes or _PASSES) * data.n_labelled // STEPS_PER_UPDATE)
    if settings.passes:
        return updates
    return min(max(updates, _FEWEST_UPDATES), _MOST_UPDATES) * _MOST_CHANNELS // _channels(settings)

"""A small convolutional network over time, in NumPy.

Each step is embedded on its own, and residual convolutions with growing dilations then look
further around it. One output scores the step's label, another its label given the previous one.
A frame network has neither: each of its steps is a frame, and it scores several labels in that.
"""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.io.archive import stored
from physiohmm.markov.probability import log_softmax

_CROP = 96
_CROPS_AT_ONCE = 16
STEPS_PER_UPDATE = _CROP * _CROPS_AT_ONCE
_LEAST_SHARE = 1e-4

_Loss = Callable[[Floats, Integers], tuple[float, Floats]]
"""From outputs and their rows in the data to a log-likelihood, and minus its gradient."""


@dataclass(frozen=True)
class TrainingConfig:
    """A network's size, and how it is trained.

    `drift` and `noise` are the standard deviations of what is added to the inputs, once for each
    crop and at each step. `chained` weighs the loss of `chained_gradient`.
    """

    hidden: int
    updates: int
    dilations: tuple[int, ...] = (1, 2, 4, 8, 16)
    rate: float = 7e-3
    decay: float = 0.1
    dropout: float = 0.2
    drift: float = 0.5
    noise: float = 0.1
    channels: int = 48
    chained: float = 0.0


@stored
@dataclass(frozen=True, eq=False)
class Network:
    """`layers` holds each layer's weights (inputs + 1, outputs), whose last row is the bias."""

    layers: list[Floats]
    dilations: tuple[int, ...]
    n_labels: int

    @property
    def n_inputs(self) -> int:
        return len(self.layers[0]) - 1

    def __call__(self, inputs: Floats) -> tuple[Floats, Floats]:
        """For standardised (time, features): log P(label) (time, labels), and
        log P(label | previous label) (time, previous, labels).
        """
        # Mirrored ends hide how far a step is from either end, which can give its label away.
        reach = sum(self.dilations)
        padded = np.pad(np.nan_to_num(inputs), ((reach, reach), (0, 0)), mode="symmetric")
        outputs = self.run(padded.astype(np.float32)[None])[0][0, reach : reach + len(inputs)]
        scores = outputs.astype(float).reshape(len(inputs), 1 + self.n_labels, self.n_labels)
        return log_softmax(scores[:, 0]), log_softmax(scores[:, 1:] + scores[:, :1])

    def adapted(self, n_inputs: int, places: Integers, n_labels: int) -> "Network":
        """A copy to fine-tune on more inputs and coarser labels.

        Its own inputs are the last of `n_inputs`, and the others get weights of 0. `places`
        (its labels,) gives each label's place among the `n_labels` new ones.
        """
        first, *middle, last = self.layers
        first = np.pad(first, ((n_inputs - self.n_inputs, 0), (0, 0)))
        members = np.eye(n_labels, dtype=np.float32)[places]
        means = members / np.maximum(members.sum(axis=0), 1)
        outputs = last.reshape(len(last), 1 + self.n_labels, self.n_labels) @ means
        outputs = np.concatenate([outputs[:, :1], means.T @ outputs[:, 1:]], axis=1)
        return Network([first, *middle, outputs.reshape(len(last), -1)], self.dilations, n_labels)

    def run(
        self, inputs: Floats, masks: Iterator[Floats] | None = None
    ) -> tuple[Floats, list[tuple[Floats, Floats]]]:
        """Outputs (crops, time, outputs), and each layer's input and the slope of its output."""
        trace = []

        def layer(number: int, seen: Floats, *, rectified: bool) -> Floats:
            weights = self.layers[number]
            outputs = (seen.reshape(-1, seen.shape[2]) @ weights[:-1]).reshape(*seen.shape[:2], -1)
            outputs += weights[-1]
            slopes = np.ones(1, np.float32)
            if rectified:
                slopes = (outputs > 0) * (slopes if masks is None else next(masks))
                outputs *= slopes
            trace.append((seen, slopes))
            return np.asarray(outputs)

        state = layer(1, layer(0, inputs, rectified=True), rectified=False)
        for number, dilation in enumerate(self.dilations, 2):
            state = state + layer(number, _with_neighbours(state, dilation), rectified=True)
        return layer(-1, layer(-2, state, rectified=True), rectified=False), trace

    def gradients(self, trace: list[tuple[Floats, Floats]], errors: Floats) -> list[Floats]:
        """Each layer's gradient, given that of the outputs."""
        gradients = list(self.layers)

        def back(number: int, errors: Floats) -> Floats:
            seen, slopes = trace[number]
            flat = (errors * slopes).reshape(-1, errors.shape[2])
            gradients[number] = np.vstack([seen.reshape(len(flat), -1).T @ flat, flat.sum(axis=0)])
            if number == 0:
                return flat
            return np.asarray((flat @ self.layers[number][:-1].T).reshape(seen.shape))

        errors = back(-2, back(-1, errors))
        for number, dilation in reversed(list(enumerate(self.dilations, 2))):
            present, earlier, later = np.split(back(number, errors), 3, axis=2)
            errors = errors + present
            errors[:, :-dilation] += earlier[:, dilation:]
            errors[:, dilation:] += later[:, :-dilation]
        back(0, back(1, errors))
        return gradients


def fit_network(
    sequences: Sequence[Floats],
    labels: Sequence[Integers],
    n_labels: int,
    config: TrainingConfig,
    rng: np.random.Generator,
    start: Network | None = None,
) -> tuple[Network, Floats]:
    """Train on random crops. Returns the network, and its log-likelihood as training went on.

    Given a `start`, a copy of that is fine-tuned.
    """
    n_inputs, n_outputs = sequences[0].shape[1], (1 + n_labels) * n_labels
    network = deepcopy(start) or _untrained(n_inputs, n_outputs, n_labels, config, rng)
    missing = np.concatenate([np.isnan(sequence[:, 0]) for sequence in sequences])
    all_targets = np.where(missing, -1, np.concatenate(labels))

    def loss(outputs: Floats, rows: Integers) -> tuple[float, Floats]:
        targets = np.where(rows >= 0, all_targets[rows], -1)
        likelihood, errors = loss_gradient(outputs, targets, n_labels)
        if config.chained:
            errors += config.chained * chained_gradient(outputs, targets, n_labels)[1]
        return likelihood, errors

    crops = _crops(sequences, all_targets >= 0, config, rng)
    return network, _optimise(network, crops, loss, config, rng)


def fit_frame_network(
    sequences: Sequence[Floats],
    labels: Sequence[Integers],
    n_labels: int,
    config: TrainingConfig,
    rng: np.random.Generator,
) -> tuple[Network, Floats]:
    """Like `fit_network`, for `sequences` (frames, features) and `labels` (frames, places).

    The outputs of the network's `run` are the logits of each place's labels, one place at a time.
    """
    all_targets = np.concatenate(labels)
    n_outputs = all_targets.shape[1] * n_labels
    network = _untrained(sequences[0].shape[1], n_outputs, n_labels, config, rng)

    def loss(outputs: Floats, rows: Integers) -> tuple[float, Floats]:
        return frame_gradient(outputs, np.where(rows[..., None] >= 0, all_targets[rows], -1))

    crops = _crops(sequences, all_targets.max(axis=1) >= 0, config, rng)
    return network, _optimise(network, crops, loss, config, rng)


def _optimise(
    network: Network,
    crops: Iterator[tuple[Floats, Integers]],
    loss: _Loss,
    config: TrainingConfig,
    rng: np.random.Generator,
) -> Floats:
    """Train in place, and return the mean log-likelihood in up to 20 stretches of the training.

    The optimiser is Muon (Jordan et al., 2024): Nesterov momentum, with each layer's step made
    nearly orthogonal.
    """
    momenta = [np.zeros_like(layer) for layer in network.layers]
    masks, likelihoods = _Dropout(network, config.dropout, rng), np.zeros(config.updates)
    for update in range(config.updates):
        inputs, rows = next(crops)
        outputs, trace = network.run(inputs, masks.draw())
        likelihoods[update], errors = loss(outputs, rows)
        progress = (update + 1) / config.updates
        rate = config.rate * min(progress / 0.05, 1.02 - progress)
        parts = zip(network.layers, network.gradients(trace, errors), momenta, strict=True)
        for weights, gradient, momentum in parts:
            momentum += 0.1 * (gradient - momentum)
            direction = _orthogonalised(momentum + 0.1 * (gradient - momentum))
            weights[:-1] *= 1 - rate * config.decay
            weights -= 0.2 * rate * max(weights.shape) ** 0.5 * direction
    history = [part.mean() for part in np.array_split(likelihoods, min(20, config.updates))]
    return np.array(history)


def updates_for(n_labelled: int, passes: int | None) -> int:
    """By default 18 passes, with a floor for small studies and a ceiling for huge ones."""
    updates = (passes or 18) * n_labelled // STEPS_PER_UPDATE + 1
    return updates if passes else min(max(updates, 75), 3000)


def default_passes(n_labelled: int) -> int:
    """The passes over `n_labelled` steps that the default number of updates comes to, rounded."""
    return max(1, round(updates_for(n_labelled, None) * STEPS_PER_UPDATE / n_labelled))


def loss_gradient(outputs: Floats, targets: Integers, n_labels: int) -> tuple[float, Floats]:
    """Both outputs' mean log-likelihood of `targets` (crops, time), and minus its gradient."""
    scores = outputs.reshape(*targets.shape, 1 + n_labels, n_labels)
    errors = np.zeros_like(scores)
    count, total = max(int((targets >= 0).sum()), 1), 0.0
    previous = np.pad(targets[:, :-1], ((0, 0), (1, 0)), constant_values=-1)
    for paired in (False, True):
        crop, time = at = np.nonzero((targets >= 0) & ((previous >= 0) | (not paired)))
        given = crop, time, 1 + previous[at]
        logs = log_softmax(scores[crop, time, 0] + (scores[given] if paired else 0))
        right = np.arange(len(logs)), targets[at]
        total += float(logs[right].sum()) / count
        wrong = np.exp(logs)
        wrong[right] -= 1
        errors[crop, time, 0] += wrong / count
        if paired:
            errors[given] = wrong / count
    return total, errors.reshape(outputs.shape)


def frame_gradient(outputs: Floats, targets: Integers) -> tuple[float, Floats]:
    """Like `loss_gradient`, for a frame network and `targets` (crops, frames, places)."""
    # Labels come first, since NumPy is slow to reduce a short last axis.
    logits = np.ascontiguousarray(outputs.reshape(targets.size, -1).T)
    logits = logits - logits.max(axis=0)
    logs = logits - np.log(np.exp(logits).sum(axis=0))
    right = targets.ravel() == np.arange(len(logs))[:, None]
    count = max(int(right.sum()), 1)
    errors = (np.exp(logs) - right) * right.any(axis=0) / count
    return float(logs[right].sum()) / count, errors.T.reshape(outputs.shape)


def chained_gradient(outputs: Floats, targets: Integers, n_labels: int) -> tuple[float, Floats]:
    """Like `loss_gradient`, for each label's probability at the end of the chain of paired outputs.

    A network that is given the true previous label relies on it, and decoding has no such label.
    """
    scores = outputs.reshape(*targets.shape, 1 + n_labels, n_labels).swapaxes(0, 1)
    arcs = np.exp(log_softmax(scores[:, :, 1:] + scores[:, :, :1]))
    shares = np.full((len(arcs) + 1, len(targets), 1, n_labels), 1 / n_labels, arcs.dtype)
    for time, step_arcs in enumerate(arcs):
        np.matmul(shares[time], step_arcs, out=shares[time + 1])
    right = targets.T[..., None, None] == np.arange(n_labels)
    count = max(int(right.sum()), 1)
    pulls = (-1 / count * right / (shares[1:] + _LEAST_SHARE)).astype(arcs.dtype)
    for time in range(len(arcs) - 1, 0, -1):
        pulls[time - 1] += pulls[time] @ arcs[time].swapaxes(1, 2)
    pulled = arcs * pulls
    errors = shares[:-1].swapaxes(2, 3) * (pulled - arcs * pulled.sum(axis=3, keepdims=True))
    errors = np.concatenate([errors.sum(axis=2, keepdims=True), errors], axis=2)
    likelihood = np.log(shares[1:][right] + _LEAST_SHARE).sum() / count
    return float(likelihood), errors.swapaxes(0, 1).reshape(outputs.shape)


def _orthogonalised(matrix: Floats) -> Floats:
    """With its singular values brought near 1, by Muon's Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (np.linalg.norm(matrix) + np.float32(1e-12))
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix


def _with_neighbours(state: Floats, dilation: int) -> Floats:
    size = state.shape[2]
    stacked = np.zeros((*state.shape[:2], 3 * size), state.dtype)
    stacked[..., :size] = state
    stacked[:, dilation:, size : 2 * size] = state[:, :-dilation]
    stacked[:, :-dilation, 2 * size :] = state[:, dilation:]
    return stacked


def _untrained(
    n_inputs: int, n_outputs: int, n_labels: int, config: TrainingConfig, rng: np.random.Generator
) -> Network:
    hidden, channels = config.hidden, config.channels
    shapes = [(n_inputs, hidden, 1.4), (hidden, channels, 1.0)]
    shapes += [(3 * channels, channels, 0.4) for _ in config.dilations]
    shapes += [(channels, 2 * channels, 1.0), (2 * channels, n_outputs, 0.1)]
    layers = [
        np.vstack([rng.normal(0, gain / n**0.5, (n, m)), np.zeros(m)]).astype(np.float32)
        for n, m, gain in shapes
    ]
    return Network(list(layers), config.dilations, n_labels)


class _Dropout:
    """Masks cut from one long random pattern, since drawing each anew costs as much as a layer."""

    def __init__(self, network: Network, share: float, rng: np.random.Generator) -> None:
        layers = [network.layers[0], *network.layers[2:-1]]
        self._widths = [weights.shape[1] for weights in layers]
        self._rng = rng
        kept = rng.random(4 * _CROPS_AT_ONCE * _CROP * max(self._widths)) >= share
        self._pattern = (kept / (1 - share)).astype(np.float32)

    def draw(self) -> Iterator[Floats]:
        for width in self._widths:
            size = _CROPS_AT_ONCE * _CROP * width
            first = self._rng.integers(len(self._pattern) - size)
            yield self._pattern[first : first + size].reshape(_CROPS_AT_ONCE, _CROP, width)


def _crops(
    sequences: Sequence[Floats],
    is_labelled: Booleans,
    config: TrainingConfig,
    rng: np.random.Generator,
) -> Iterator[tuple[Floats, Integers]]:
    """Stretches around random labelled steps, mirrored at the ends and disturbed.

    Each comes with its rows (crops, time) in the joined sequences, which are -1 where mirrored.
    """
    lengths = np.array(list(map(len, sequences)))
    starts = lengths.cumsum() - lengths
    values = np.nan_to_num(np.concatenate(sequences, dtype=np.float32), copy=False)
    labelled = np.flatnonzero(is_labelled)
    noise = rng.standard_normal((50 * _CROP, values.shape[1]), np.float32)
    while True:
        anchors = rng.choice(labelled, (_CROPS_AT_ONCE, 1))
        owners = np.searchsorted(starts, anchors, side="right") - 1
        first, length = starts[owners], lengths[owners]
        times = anchors - first - rng.integers(_CROP, size=anchors.shape) + np.arange(_CROP)
        folded = times % (2 * length)
        rows = first + np.minimum(folded, 2 * length - 1 - folded)
        inputs = values[rows] + config.noise * noise[rng.integers(len(noise), size=rows.shape)]
        # People differ by more than epochs do: each crop gets an offset of its own.
        inputs += config.drift * rng.standard_normal((len(rows), 1, values.shape[1]), np.float32)
        yield inputs, np.where((times >= 0) & (times < length), rows, -1)

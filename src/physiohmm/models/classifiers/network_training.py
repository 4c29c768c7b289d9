"""Training a `Network` on random crops of its sequences."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.markov.probability import log_softmax
from physiohmm.models.classifiers.network import Network, layer_inputs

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


class Backpropagation:
    """A network's outputs with dropout, and then its gradients, in arrays that are used again."""

    def __init__(
        self, network: Network, shape: tuple[int, int], dropout: float, rng: np.random.Generator
    ) -> None:
        """`shape` is the inputs' (crops, time)."""
        self._network, self._shape, self._rng = network, shape, rng
        self._seen = layer_inputs(network.layers, shape[0] * shape[1])
        self._slopes: dict[int, Floats] = {}
        # Masks are cut from one long pattern, since drawing each anew costs as much as a layer.
        widest = max(weights.shape[1] for weights in [network.layers[0], *network.layers[2:-1]])
        kept = rng.random(4 * shape[0] * shape[1] * widest) >= dropout
        self._pattern = (kept / (1 - dropout)).astype(np.float32) if dropout else None

    def outputs(self, inputs: Floats) -> Floats:
        """From (crops, time, features) to (crops, time, outputs)."""
        self._seen[0][:-1] = inputs.T.reshape(inputs.shape[2], -1)
        outputs = self._network.forward(self._seen, self._rectify, len(inputs))
        return outputs.reshape(-1, *self._shape[::-1]).T

    def _rectify(self, number: int, sums: Floats) -> None:
        self._slopes[number] = slopes = (sums > 0).astype(sums.dtype)
        if self._pattern is not None:
            first = self._rng.integers(len(self._pattern) - sums.size)
            mask = self._pattern[first : first + sums.size].reshape(*self._shape, -1)
            slopes *= mask.T.reshape(sums.shape)
        sums *= slopes

    def gradients(self, errors: Floats) -> list[Floats]:
        """Each layer's gradient, given that of the last `outputs`."""
        layers = self._network.layers
        gradients = list(layers)

        def back(number: int, errors: Floats) -> Floats:
            if number in self._slopes:
                errors = errors * self._slopes[number]
            gradients[number] = self._seen[number] @ errors.T
            return layers[number][:-1] @ errors if number else errors

        errors = errors.T.reshape(errors.shape[2], -1)
        errors = back(len(layers) - 2, back(len(layers) - 1, errors))
        for number, dilation in reversed(list(enumerate(self._network.dilations, 2))):
            shift = dilation * self._shape[0]
            present, earlier, later = np.split(back(number, errors), 3)
            errors += present
            errors[:, :-shift] += earlier[:, shift:]
            errors[:, shift:] += later[:, :-shift]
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
    passes = Backpropagation(network, (_CROPS_AT_ONCE, _CROP), config.dropout, rng)
    likelihoods = np.zeros(config.updates)
    for update in range(config.updates):
        inputs, rows = next(crops)
        likelihoods[update], errors = loss(passes.outputs(inputs), rows)
        progress = (update + 1) / config.updates
        rate = config.rate * min(progress / 0.05, 1.02 - progress)
        parts = zip(network.layers, passes.gradients(errors), momenta, strict=True)
        for weights, gradient, momentum in parts:
            momentum += 0.1 * (gradient - momentum)
            direction = _orthogonalised(momentum + 0.1 * (gradient - momentum))
            weights[:-1] *= 1 - rate * config.decay
            weights -= 0.2 * rate * max(weights.shape) ** 0.5 * direction
    history = [part.mean() for part in np.array_split(likelihoods, min(20, config.updates))]
    return np.array(history)


def updates_for(n_labelled: int, passes: int | None, usual: int) -> int:
    """By default the `usual` passes, with a floor for small studies and a ceiling for huge ones."""
    updates = (passes or usual) * n_labelled // STEPS_PER_UPDATE + 1
    return updates if passes else min(max(updates, 75), 3000)


def passes_in(updates: int, n_labelled: int) -> int:
    """The passes over `n_labelled` steps that the updates come to, rounded."""
    return max(1, round(updates * STEPS_PER_UPDATE / n_labelled))


def loss_gradient(outputs: Floats, targets: Integers, n_labels: int) -> tuple[float, Floats]:
    """Both outputs' mean log-likelihood of `targets` (crops, time), and minus its gradient."""
    scores, right = _labels_first(outputs, targets, n_labels)
    previous = np.zeros_like(right)
    previous[:, 1:] = right[:, :-1]
    logits = np.stack([scores[0], scores[0] + (scores[1:] * previous[:, None]).sum(axis=0)])
    logs = _log_softmax(logits)
    wanted = np.stack([right, right * previous.sum(axis=0)]) / max(float(right.sum()), 1)
    single, paired = np.exp(logs) * wanted.sum(axis=1, keepdims=True) - wanted
    errors = np.concatenate([[single + paired], previous[:, None] * paired])
    return float((logs * wanted).sum()), errors.reshape(outputs.T.shape).T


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
    scores, right = _labels_first(outputs, targets, n_labels)
    arcs = np.exp(_log_softmax(scores[1:] + scores[:1]))
    by_step = np.ascontiguousarray(arcs.transpose(2, 3, 0, 1))  # (time, crops, previous, labels)
    shares = np.full((len(by_step) + 1, len(targets), 1, n_labels), 1 / n_labels, arcs.dtype)
    for step_arcs, before, after in zip(by_step, shares, shares[1:], strict=False):
        np.matmul(before, step_arcs, out=after)
    wanted = right.transpose(1, 2, 0)[:, :, None] / max(float(right.sum()), 1)
    pulls = np.divide(-wanted, shares[1:] + _LEAST_SHARE, order="C").swapaxes(2, 3)
    for step_arcs, later, earlier in zip(by_step[::-1], pulls[::-1], pulls[-2::-1], strict=False):
        earlier += step_arcs @ later
    pulled = arcs * pulls[..., 0].transpose(2, 0, 1).copy()
    errors = pulled - arcs * pulled.sum(axis=1, keepdims=True)
    errors *= shares[:-1].transpose(3, 2, 0, 1).copy()
    errors = np.concatenate([errors.sum(axis=0, keepdims=True), errors])
    likelihood = (wanted * np.log(shares[1:] + _LEAST_SHARE)).sum()
    return float(likelihood), errors.reshape(outputs.T.shape).T


def _labels_first(outputs: Floats, targets: Integers, n_labels: int) -> tuple[Floats, Floats]:
    """Scores (1 + previous, labels, time, crops), and the targets as ones (labels, time, crops).

    That is how a network leaves its outputs, and NumPy is slow to reduce a short last axis.
    """
    right = np.equal(targets.T, np.arange(n_labels)[:, None, None], order="C")
    return outputs.T.reshape(1 + n_labels, *right.shape), right.astype(outputs.dtype)


def _log_softmax(scores: Floats) -> Floats:
    """Along the second axis, which has the labels."""
    return log_softmax(scores.swapaxes(1, -1)).swapaxes(1, -1)


def _orthogonalised(matrix: Floats) -> Floats:
    """With its singular values brought near 1, by Muon's Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (np.linalg.norm(matrix) + np.float32(1e-12))
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix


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
    n_inputs = sequences[0].shape[1]
    labelled = np.flatnonzero(is_labelled)
    noise = config.noise * rng.standard_normal((50 * _CROP, n_inputs), np.float32)
    while True:
        anchors = rng.choice(labelled, (_CROPS_AT_ONCE, 1))
        owners = np.searchsorted(starts, anchors, side="right") - 1
        first, length = starts[owners], lengths[owners]
        times = anchors - first - rng.integers(_CROP, size=anchors.shape) + np.arange(_CROP)
        folded = times % (2 * length)
        steps = np.minimum(folded, 2 * length - 1 - folded)
        crops = [sequences[owner][at] for owner, at in zip(owners[:, 0], steps, strict=True)]
        inputs = np.array(crops, np.float32)
        inputs[np.isnan(inputs)] = 0
        inputs += noise[rng.integers(len(noise), size=steps.shape)]
        # People differ by more than epochs do: each crop gets an offset of its own.
        inputs += config.drift * rng.standard_normal((len(steps), 1, n_inputs), np.float32)
        yield inputs, np.where((times >= 0) & (times < length), first + steps, -1)

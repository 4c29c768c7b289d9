"""A small convolutional network over time, in NumPy.

Each step is embedded on its own, and residual convolutions with growing dilations then look
further around it. One output scores the step's label, another its label given the previous one.
A frame network has neither: each of its steps is a frame, and it scores several labels in that.

Inside, arrays have a row for each unit and a column for each step, so that a step's neighbours are
whole rows shifted, and a row of ones adds the bias.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.io.archive import stored
from physiohmm.markov.probability import log_softmax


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
        outputs = self.run(padded)[reach : reach + len(inputs)]
        scores = outputs.astype(float).reshape(len(inputs), 1 + self.n_labels, self.n_labels)
        return log_softmax(scores[:, 0]), log_softmax(scores[:, 1:] + scores[:, :1])

    def adapted(self, n_inputs: int, places: Integers, n_labels: int) -> Network:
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

    def run(self, inputs: Floats) -> Floats:
        """From (time, features) to the last layer's outputs (time, outputs)."""
        # Nothing is needed twice, so the convolutions share one array, which stays in the cache.
        first, second, stacked, last = layer_inputs(
            [*self.layers[:3], self.layers[-1]], len(inputs)
        )
        seen = [first, second, *[stacked] * (len(self.dilations) + 1), last]
        seen[0][:-1] = inputs.T
        zeros = np.zeros(len(inputs), np.float32)  # quicker to compare with than the number 0
        return self.forward(seen, lambda _, sums: np.maximum(sums, zeros, out=sums)).T

    def forward(
        self, seen: Sequence[Floats], rectify: Callable[[int, Floats], object], n_crops: int = 1
    ) -> Floats:
        """The outputs (outputs, steps) for the inputs in `seen[0]`.

        `seen` is from `layer_inputs`, and its other arrays are filled here. Their columns
        run over time, and within each time over `n_crops`. `rectify(layer's number, sums)` works
        in place.
        """
        layers, channels = self.layers, self.layers[1].shape[1]
        rectify(0, np.matmul(layers[0].T, seen[0], out=seen[1][:-1]))
        state = np.matmul(layers[1].T, seen[1], out=seen[2][:channels])
        change = np.empty_like(state)
        for number, dilation in enumerate(self.dilations, 2):
            shift = dilation * n_crops
            earlier, later = seen[number][channels : 2 * channels], seen[number][2 * channels : -1]
            earlier[:, :shift], earlier[:, shift:] = 0, state[:, :-shift]
            later[:, -shift:], later[:, :-shift] = 0, state[:, shift:]
            rectify(number, np.matmul(layers[number].T, seen[number], out=change))
            state = np.add(state, change, out=seen[number + 1][:channels])
        seen[-2][channels] = 1
        sums = np.matmul(layers[-2].T, seen[-2][: channels + 1], out=seen[-1][:-1])
        rectify(len(layers) - 2, sums)
        return np.asarray(layers[-1].T @ seen[-1])


def layer_inputs(layers: Sequence[Floats], n_steps: int) -> list[Floats]:
    """Room for each layer's inputs (inputs + 1, steps), with ones in the last row."""
    ends = np.cumsum([len(weights) for weights in layers])
    # The allocator keeps one large block for the next call, but hands several back to the system.
    room = np.empty((ends[-1], n_steps), layers[0].dtype)
    room[ends - 1] = 1
    return np.split(room, ends[:-1])

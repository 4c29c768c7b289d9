"""What hidden states emit, in terms that a reader knows."""

from collections.abc import Sequence

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.markov import Bank, Categorical, GaussianMixture, HiddenModel, MealyHMM
from physiohmm.models.encoder import Encoder
from physiohmm.models.transitions import step_transitions
from physiohmm.reporting import style
from physiohmm.reporting.document import Document
from physiohmm.reporting.plots import draw_signed, name_ticks

_MOST_FEATURES = 24


def write_means(
    document: Document,
    name: str,
    states: Sequence[str],
    features: Sequence[str],
    means: Floats,
    caption: str,
) -> None:
    """`means` is (states, features). Of many features, those that vary most are drawn."""
    rows = [
        {"Feature": feature}
        | {f"State {state}": mean for state, mean in zip(states, column, strict=True)}
        for feature, column in zip(features, means.T, strict=True)
    ]
    file = document.file(f"{name} emissions", rows)
    shown = np.sort(np.argsort(-np.nan_to_num(means).std(axis=0), kind="stable")[:_MOST_FEATURES])
    names = [features[index] for index in shown]
    margin = 0.5 + 0.07 * min(max(map(len, names)), 30)
    figure, (axes,) = style.panels(1, 1, margin + max(0.18 * min(len(states), 40), 1.2))
    figure.colorbar(draw_signed(axes, means[:, shown]), aspect=5 * figure.get_figheight(), pad=0.02)
    name_ticks(axes, names, states, 30)
    if len(shown) < len(features):
        caption += f" The {len(shown)} of {len(features)} features that differ most are drawn."
    document.figure(f"{name} emissions", figure, f"{caption} Numbers are in {file}.")


def write_encoded(
    document: Document,
    name: str,
    states: Sequence[str],
    features: Sequence[str],
    models: Sequence[HiddenModel],
    encoder: Encoder,
) -> None:
    """The means of the models' states in turn, in what `encoder` makes of the `features`."""
    each = [state_means(model, encoder) for model in models]
    if not (known := [means for means in each if means is not None]):
        return
    means = np.vstack(known)
    if encoder.projection is not None and encoder.projection.axes is not None:
        features = [f"discriminant {number + 1}" for number in range(means.shape[1])]
    unit = "" if encoder.projection is None else ", in standard deviations of the training data"
    caption = f"What each state emits: its mean of each feature{unit}."
    if isinstance(models[0], MealyHMM):
        caption += " A state stands for the arcs that leave it."
    write_means(document, name, states, features[: means.shape[1]], means, caption)


def state_means(model: HiddenModel, encoder: Encoder) -> Floats | None:
    """(states, features); None for emissions without means, such as an autoregression."""
    emitted = model.emissions
    if isinstance(emitted, GaussianMixture):
        return np.asarray(np.einsum("sc,scf->sf", emitted.weights, emitted.means))
    if not isinstance(emitted, Categorical) or encoder.codebook is None:
        return None
    means = emitted.table @ encoder.codebook.vectors
    if not isinstance(model, MealyHMM):
        return means
    by_arc = means.reshape(model.n_states, model.n_states, -1)
    return np.asarray(np.einsum("st,stf->sf", model.transitions, by_arc))


def write_bank_transitions(document: Document, name: str, bank: Bank, remark: str = "") -> None:
    """The transitions of each class's HMM, as a table that the page only names."""
    rows = [
        {"Class": label, "From": source + 1, "To": target + 1, "Probability": chance}
        for label, model in bank.models.items()
        for (source, target), chance in np.ndenumerate(step_transitions(model))
        if chance
    ]
    file = document.file(f"{name} transitions", rows)
    document.text(f"Each class has an HMM of its own. Their transitions are in {file}.", remark)

"""What hidden states emit, in terms that a reader knows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.markov import Autoregressive, Categorical, GaussianMixture, HiddenModel, MealyHMM
from physiohmm.models.encoder import Encoder
from physiohmm.reporting import style
from physiohmm.reporting.chains import step_transitions
from physiohmm.reporting.document import Document
from physiohmm.reporting.plots import draw_signed, name_ticks

_MOST_FEATURES = 24
_MOST_CLASSES = 12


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
        | {f"State {state}": mean for state, mean in zip(states, own, strict=True)}
        for feature, own in zip(features, means.T, strict=True)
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
    if not (known := [own for own in each if own is not None]):
        return
    means = np.vstack(known)
    if encoder.projection is not None and encoder.projection.axes is not None:
        features = [f"discriminant {number + 1}" for number in range(means.shape[1])]
    unit = ", in standard deviations of the training data" * (encoder.projection is not None)
    caption = f"What each state emits: its mean of each feature{unit}."
    caption += " A state stands for the arcs that leave it." * isinstance(models[0], MealyHMM)
    write_means(document, name, states, features[: means.shape[1]], means, caption)


def state_means(model: HiddenModel, encoder: Encoder) -> Floats | None:
    """(states, features); None for an autoregression, whose states differ in their dynamics."""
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


def write_bank(document: Document, name: str, predictor: Any) -> None:
    """Of a model of beats or segments, which has an HMM for each class."""
    models, encoder = predictor.bank.bank.models, predictor.bank.encoder
    rows = [
        {"Class": label, "From": source + 1, "To": target + 1, "Probability": chance}
        for label, model in models.items()
        for (source, target), chance in np.ndenumerate(step_transitions(model))
        if chance
    ]
    file = document.file(f"{name} transitions", rows)
    document.text(
        f"Each class has an HMM of its own. Their transitions are in {file}.",
        "Their likelihoods are among the inputs of the trees." * hasattr(predictor, "members"),
    )
    framing = getattr(predictor, "framing", None)
    if framing is None:
        _beat_profiles(document, name, models, encoder)
    elif framing.size == 1:
        _spectra(document, name, models, framing.rate)
    else:
        states = [f"{label}.{n + 1}" for label, own in models.items() for n in range(own.n_states)]
        bands = ["mean", *(f"log power, band {number}" for number in range(1, 9))]
        write_encoded(document, name, states, bands, list(models.values()), encoder)


def _beat_profiles(
    document: Document, name: str, models: dict[str, HiddenModel], encoder: Encoder
) -> None:
    means = {label: state_means(model, encoder) for label, model in models.items()}
    levels = {label: own[:, 0] for label, own in means.items() if own is not None}
    if not levels:
        return
    figure, grid = style.panels(len(levels), 5, 2.0, sharey=True)
    for axes, (label, own) in zip(grid, levels.items(), strict=True):
        axes.axhline(0, color=style.PALE)
        axes.plot(1 + np.arange(len(own)), own, "o-", color=style.BLUE, markersize=3)
        axes.set(title=label, xlabel="State")
        axes.locator_params(axis="x", integer=True, nbins=5)
    projected = encoder.projection is not None and encoder.projection.axes is not None
    grid[0].set_ylabel("First discriminant" if projected else "Mean level")
    caption = "What each state emits. In a left-to-right model, the states trace the class's beat."
    document.figure(f"{name} emissions", figure, caption)


def state_spectra(emitted: Autoregressive, cycles: Floats) -> Floats:
    """(states, frequencies) power of one channel, at `cycles` (frequencies,) per sample."""
    coefficients = emitted.coefficients[:, :, 0, 0]
    delays = np.exp(-2j * np.pi * np.outer(1 + np.arange(coefficients.shape[1]), cycles))
    return np.asarray(emitted.covariances[:, 0] / abs(1 - coefficients @ delays) ** 2)


def _spectra(document: Document, name: str, models: dict[str, Any], rate: float) -> None:
    shown = dict(list(models.items())[:_MOST_CLASSES])
    figure, grid = style.panels(len(shown), 3, 2.0, sharey=True)
    cycles = np.linspace(0.005, 0.45, 120)
    for axes, (label, model) in zip(grid, shown.items(), strict=True):
        shares = model.initial @ np.linalg.matrix_power(step_transitions(model), 1000)
        for power, share in zip(state_spectra(model.emissions, cycles), shares, strict=True):
            axes.plot(cycles * rate, 10 * np.log10(power), style.BLUE, linewidth=0.4 + 3 * share)
        axes.set_title(style.short(label))
    figure.supxlabel("Frequency (Hz)", fontsize=9)
    figure.supylabel("Relative power (dB)", fontsize=9)
    caption = (
        "What each state emits: the spectrum of its autoregression. A thicker line is a state "
        "in which its class spends more time."
    )
    document.figure(f"{name} emissions", figure, caption)

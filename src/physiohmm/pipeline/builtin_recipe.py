"""Train the built-in model on band-power tables of the Sleep-EDF cassette nights.

python -m physiohmm.pipeline.builtin_recipe samples.tsv [model.npz]
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.io.records import Example
from physiohmm.io.samples import Sample, read_samples
from physiohmm.models.classifiers.ensemble import Ensemble
from physiohmm.models.conditional_chain import ConditionalChain
from physiohmm.models.hybrid import HybridEstimator
from physiohmm.models.settings import Hybrid
from physiohmm.pipeline.familiarity import digest
from physiohmm.quantization.projection import fit_scaling
from physiohmm.signals.sketches import Sketch
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks import training
from physiohmm.tasks.sleep.features.bands import BANDS
from physiohmm.tasks.sleep.models import builtin
from physiohmm.tasks.sleep.models.augmentation import pieces, random_length
from physiohmm.tasks.sleep.models.inputs import Inputs, fit_inputs
from physiohmm.tasks.sleep.models.novelty import fit_novelty
from physiohmm.tasks.sleep.models.predictor import CHANGE_PENALTY, Nights
from physiohmm.tasks.sleep.task import SleepTask
from physiohmm.tasks.trained import TrainedModel

SETTINGS = Hybrid(members=4, passes=50, pretrained=False, decoder="viterbi")
NAMES = (*builtin.FEATURES, *builtin.OPTIONAL)
LEADS = ("fpz_cz", "pz_oz", "eog")
NAP = 180  # epochs

_COPIES = 8
_SHORTEST = 20  # epochs
_HASHES_KEPT = 48  # of each sketch
# Whether the first EEG, the second and the EOG are given, and how often.
_MONTAGES = {
    (True, False, False): 0.48,
    (True, True, False): 0.12,
    (True, False, True): 0.15,
    (True, True, True): 0.15,
    (False, True, False): 0.04,
    (False, True, True): 0.04,
    (False, False, True): 0.02,
}
_WIDTHS = np.array([high - low for low, high in BANDS.values()])
_LOG_FREQUENCIES = np.log([np.sqrt(low * high) for low, high in BANDS.values()])


def read_nights(samples: Sequence[Sample]) -> list[Example[FeatureTable]]:
    """The scored nights, with the tables' own features."""
    task, nights = SleepTask(), []
    for sample in samples:
        table, _ = task.extract_features(task.read(sample, []))
        assert sample.annotation is not None
        _, reference = task.annotate(sample, sample.annotation, table)
        nights.append(Example(sample.recording, sample.subject, table, reference))
    return nights


def log_powers(night: Example[FeatureTable]) -> Floats:
    """(leads, epochs, bands) for the `LEADS`."""
    return np.array(
        [night.features.values_of([f"{lead}_log_{b}" for b in BANDS]) for lead in LEADS]
    )


def recorded_as(
    night: Example[FeatureTable], eeg: Floats | None, second: Floats | None, eog: Floats | None
) -> Example[FeatureTable]:
    """The night with the model's features, from each channel's log powers (epochs, bands)."""
    blank = np.full((len(night.features.onsets), len(BANDS)), np.nan)
    eeg, second, eog = (blank if logs is None else logs for logs in (eeg, second, eog))
    shares = [np.exp(logs) / np.exp(logs).sum(axis=1, keepdims=True) for logs in (eeg, second)]
    values = np.hstack([eeg, shares[0], second, shares[1], eog[:, :3], -np.diff(eog[:, :3])])
    return replace(night, features=FeatureTable(night.features.onsets, values, NAMES))


def recorded_elsewhere(
    night: Example[FeatureTable], rng: np.random.Generator
) -> Example[FeatureTable]:
    """The night with other leads, filters and noise, and usually with fewer channels."""
    frontal, occipital, eog = log_powers(night)
    # A lead between the two, such as C4-M1, is imitated by a weighted mean.
    place, other = np.clip(rng.uniform(-0.8, 1.6, 2), 0, 1)
    other = 1 - place if rng.random() < 0.6 else other
    first, second = (frontal + share * (occipital - frontal) for share in (place, other))
    if rng.random() < 0.5:  # An EOG against a mastoid also picks up the EEG.
        eog = np.logaddexp(eog, frontal + rng.uniform(-3, 0))
    given = list(_MONTAGES)[rng.choice(len(_MONTAGES), p=list(_MONTAGES.values()))]
    channels = zip((first, second, eog), given, strict=True)
    return recorded_as(night, *(_distorted(logs, rng) if on else None for logs, on in channels))


def high_passed(logs: Floats, loss: float) -> Floats:
    """Log powers (epochs, bands) with less delta, above all where slow waves are large."""
    filtered, delta = logs.copy(), logs[:, 0]
    filtered[:, 0] -= loss * (1 + 0.15 * (delta - np.nanmedian(delta)))
    return filtered


def with_white_noise(logs: Floats, level: float) -> Floats:
    """`level` is the log of the noise's density over the night's median one in the beta band."""
    noise = np.nanmedian(logs[:, -1]) + level + np.log(_WIDTHS / _WIDTHS[-1])
    return np.asarray(np.logaddexp(logs, noise))


def _distorted(logs: Floats, rng: np.random.Generator) -> Floats:
    middle = np.nanmedian(logs, axis=0)
    stretch = np.exp(0.08 * (rng.normal() + rng.normal(size=len(BANDS))))
    tilt = 0.25 * rng.normal() * _LOG_FREQUENCIES + 0.12 * rng.normal(size=len(BANDS))
    logs = middle + (logs - middle) * stretch + tilt
    if rng.random() < 0.3:
        logs = high_passed(logs, rng.uniform(0, 1.2))
    return with_white_noise(logs, rng.uniform(-2, 2.5)) if rng.random() < 0.3 else logs


def _copies(
    nights: Nights, share_cut: float, rng: np.random.Generator
) -> Iterator[Example[FeatureTable]]:
    """Each night once, whole or in pieces, and each of those recorded in a way of its own."""
    for night in nights:
        is_cut = rng.random() < share_cut
        for piece in pieces(night, random_length(rng, _SHORTEST)) if is_cut else [night]:
            yield recorded_elsewhere(piece, rng)


def _inputs(tables: Sequence[FeatureTable]) -> Inputs:
    """Log shares, and log powers minus the recording's 10th, 50th and 90th percentiles.

    Ranks would stretch whatever a nap holds over the range of a whole night.
    """
    inputs, is_share = (
        fit_inputs(tables, absolute=False, ranked=False),
        np.char.count(NAMES, "share"),
    )
    return replace(
        inputs,
        origin=np.where(is_share, 0, np.inf),
        margin=np.full(len(NAMES), 1e-6),
        spread=np.ones(len(NAMES)),
        prior_epochs=10**9,
        percentiles=(10, 90),
        optional=builtin.OPTIONAL,
    )


def _sketch(nights: Nights) -> Sketch:
    sketches = (sketch for night in nights for sketch in builtin.night_sketches(night))
    return np.unique(np.concatenate([sketch[:_HASHES_KEPT] for sketch in sketches]))


def train(nights: Nights, settings: Hybrid = SETTINGS) -> TrainedModel:
    """The built-in model, from `read_nights`."""
    task, seeds = SleepTask(), training.Seeds()
    rng, subjects = seeds.rng("prepare"), tuple(sorted({night.subject for night in nights}))
    powers = [(night, log_powers(night)) for night in nights]
    plain = [recorded_as(night, fpz, pz, eog) for night, (fpz, pz, eog) in powers]
    swapped = [recorded_as(night, pz, fpz, eog) for night, (fpz, pz, eog) in powers]
    tables = [night.features for night in plain + swapped]
    inputs = _inputs(tables)
    naps = [nap.features for night in plain[::4] + swapped[::4] for nap in pieces(night, NAP)]
    predictor = builtin.AdaptiveSleepPredictor(
        HybridEstimator(settings, Ensemble(drift=0.3), ConditionalChain.of(len(task.labels))),
        builtin.EPOCH,
        inputs,
        fit_novelty(inputs, tables + naps),
        scaling=fit_scaling(np.concatenate([inputs(table) for table in tables])),
        shows_conditions=True,
        change_penalty=CHANGE_PENALTY,
        subjects=subjects,
        sketch=_sketch(plain),
    )
    whole = list(_copies(nights, 0, rng))
    copies = [copy for _ in range(_COPIES - 1) for copy in _copies(nights, 0.65, rng)]
    data = predictor.training_set(whole, task.labels)
    data = replace(data, augmented=predictor.training_set(copies, task.labels))
    prepared = training.PreparedModel(predictor, predictor.estimator.prepare(data, rng), [])
    parts = training.train_parts(prepared, range(settings.n_parts), seeds)
    model = training.combine(task, prepared, parts, list(_copies(nights, 0.25, rng)), seeds)
    return replace(model, trained_on=sorted(map(digest, subjects)))


if __name__ == "__main__":
    train(read_nights(read_samples(sys.argv[1]))).save([*sys.argv, str(builtin.PATH)][2])

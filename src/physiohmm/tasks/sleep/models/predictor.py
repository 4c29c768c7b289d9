"""From a night's features to its hypnogram, whatever the kind of model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from physiohmm.arrays import Array, Booleans, Floats, Integers
from physiohmm.io.archive import stored
from physiohmm.io.records import Example, labels_of
from physiohmm.models.calibration import (
    Calibration,
    Opinions,
    floored_log,
    lattice_opinions,
    penalised_path,
)
from physiohmm.models.classifiers.ensemble import FEW_LABELS
from physiohmm.models.estimator import ChainEstimator, Lattice
from physiohmm.models.hmm import HMMEstimator
from physiohmm.models.imputation import Imputer
from physiohmm.models.path_model import PathModel, looks_of
from physiohmm.models.prediction import Prediction
from physiohmm.models.training_set import Mapped, TrainingSet, with_context
from physiohmm.quantization.projection import Projection
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.predictor import Predictor
from physiohmm.tasks.sleep.models.corrections import accepted_epochs, corrected
from physiohmm.tasks.sleep.models.inputs import Inputs
from physiohmm.tasks.sleep.models.novelty import Novelty
from physiohmm.wording import counted

if TYPE_CHECKING:
    from physiohmm.reporting.data import ReportData
    from physiohmm.reporting.document import Document

Nights = Sequence[Example[FeatureTable]]

SAMPLED_PATHS = 200
CHANGE_PENALTY = 0.4
_FLAG = 4.0  # The value of an input that says yes, well above the noise that training adds.
_LONG = 480  # epochs. Up to here a network is told the length, on which its scale's worth depends.


@stored
@dataclass(frozen=True, eq=False)
class Start:
    """A model that was trained elsewhere, and from which a sleep model learns the difference.

    Attributes
    ----------
    predictor : SleepPredictor
    places : ndarray, shape (its labels,)
        The place of each of its stages among the model's.
    """

    predictor: SleepPredictor
    places: Integers

    def probabilities(self, features: FeatureTable, n_labels: int) -> Floats:
        """(epochs, labels) its own opinion, unchanged by training."""
        model = self.predictor
        unmerged = model.probabilities(features, model.lattice(features))
        return np.asarray(unmerged @ np.eye(n_labels)[self.places])


@stored
@dataclass(eq=False, repr=False)
class SleepPredictor(Predictor[FeatureTable, ChainEstimator[Any, Floats, Any, Any]]):
    """A sleep model.

    Attributes
    ----------
    epoch : float
    inputs : Inputs
    novelty : Novelty
    reach : int
        Each epoch comes with the mean of so many on either side.
    scaling : Projection or None
        Standardises the inputs for a classifier. An HMM has an encoder of its own.
    state_means : ndarray, shape (states, features), or None
        Each hidden state's mean of the features, relative to the night.
    recurrence : ndarray, shape (2, states), or None
        How well each hidden state recurs across starts, and across halves of the subjects.
    imputer : Imputer or None
        Fills in lost channels. Without it, their inputs take their usual values.
    shows_conditions : bool
        Whether further inputs say which channels are lost, and how short the recording is.
    calibration : Calibration or None
    path_model : PathModel or None
        Draws the paths behind the statistics. Without it they come from the estimator.
    start : Start or None
        Its inputs come last in each sequence.
    change_penalty : float or None
        If given, Viterbi runs on the calibrated log-probabilities, and a change of stage costs so
        much. Otherwise it runs on the estimator's own chain.
    """

    epoch: float
    inputs: Inputs
    novelty: Novelty
    reach: int = 0
    scaling: Projection | None = None
    state_means: Floats | None = None
    recurrence: Floats | None = None
    imputer: Imputer | None = None
    shows_conditions: bool = False
    calibration: Calibration | None = None
    path_model: PathModel | None = None
    start: Start | None = None
    change_penalty: float | None = None

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.inputs.names

    def sequence(self, features: FeatureTable, period: slice = slice(None)) -> Floats:
        """(epochs, inputs) for the estimator. The epochs of `period` set the night's own scale."""
        values, lost = self.inputs(features, period), self.inputs.lost_channels(features)
        if self.imputer:
            values = self.imputer(values, self.inputs.lost_inputs(lost))
        values = with_context(values, self.reach) if self.reach else values
        if self.scaling is None:
            return values
        values = self.scaling(values)
        if self.shows_conditions:
            missing = self.inputs.missing(lost)
            shortness = max(np.log(_LONG / max(int((~missing[period]).sum()), 1)), 0)
            values = np.column_stack([values, _FLAG * lost, np.full(len(lost), 2 * shortness)])
            if self.start:
                values = np.hstack(
                    [
                        values,
                        np.nan_to_num(
                            self.start.predictor.sequence(features.only(self.inputs.names))
                        ),
                    ]
                )
            values[missing] = np.nan
        return values.astype(np.float32)

    def training_set(self, nights: Nights, names: tuple[str, ...]) -> TrainingSet[Floats]:
        """The nights as the estimator sees them."""
        sequences = Mapped(lambda night: self.sequence(night.features), nights)
        return TrainingSet(sequences, labels_of(nights), names, [night.subject for night in nights])

    def lattice(self, features: FeatureTable) -> Lattice:
        """The estimator's scores of a night."""
        return self.estimator.lattice(self.sequence(features))

    def opinions(self, features: FeatureTable, lattice: Lattice) -> Opinions:
        """What calibration weighs: the posterior, each classifier alone and smoothed, any start."""
        scores = lattice_opinions(lattice)
        if self.start:
            own = features.only(self.inputs.names)
            scores.append(floored_log(self.start.probabilities(own, scores[0].shape[1])))
        return Opinions(np.dstack(scores), self.inputs.lost_channels(features))

    def usual_calibration(self, features: FeatureTable, n_labelled: int) -> Calibration:
        """What holds before any test. The first opinion is the posterior, the last a start's."""
        opinions = self.opinions(features, self.lattice(features))
        weights = np.r_[0.4, np.full(opinions.log_scores.shape[2] - 1, 0.1)]
        if self.start:
            own_share = 0.6 * min(n_labelled / FEW_LABELS, 1)
            weights = np.r_[own_share * weights[:-1], 1 - own_share]
        return Calibration.of(opinions, weights)

    def evidence(self, features: FeatureTable) -> Floats:
        missing = self.inputs.missing(self.inputs.lost_channels(features))
        return np.where(
            missing[:, None], np.nan, self.probabilities(features, self.lattice(features))
        )

    def probabilities(self, features: FeatureTable, lattice: Lattice) -> Floats:
        """(epochs, labels), calibrated if the model is. Missing epochs keep the chain's guess."""
        if self.calibration is None:
            return lattice.posteriors()
        opinions = self.opinions(features, lattice)
        probabilities = self.calibration(opinions)
        if (missing := self.inputs.missing(opinions.lost)).any():
            probabilities[missing] = lattice.posteriors()[missing]
        return probabilities

    def novelty_of(self, features: FeatureTable) -> float:
        """Above 1, the night is unlike those of training."""
        return self.novelty(self.inputs, features)

    def knows(self, example: Example[FeatureTable]) -> bool:
        return bool(self.start and self.start.predictor.knows(example))

    def predict(
        self,
        features: FeatureTable,
        decoder: str,
        known: Integers | None = None,
        merged: tuple[Integers, tuple[str, ...]] | None = None,
        rng: np.random.Generator | int = 0,
    ) -> Prediction:
        """Stage a night.

        Parameters
        ----------
        features : FeatureTable
        decoder : {"viterbi", "posterior"}
        known : ndarray, shape (epochs,), optional
            A person's labels, which are kept, and -1 elsewhere.
        merged : tuple, optional
            The place of each of the model's stages among coarser ones, and their names.
        rng : Generator or int
            Draws the sampled paths.
        """
        lost, model_labels = self.inputs.lost_channels(features), self.estimator.labels
        missing, rng = self.inputs.missing(lost), np.random.default_rng(rng)
        places, names = merged or (np.arange(len(model_labels)), model_labels)
        own, one_hot = self.lattice(features), np.eye(len(names))
        unmerged, possible, bound = self.probabilities(features, own), None, None
        if known is not None:
            possible = (known[:, None] == places) | (known[:, None] < 0)
            possible |= ~possible.any(axis=1, keepdims=True)
            before = self._decoded(unmerged @ one_hot[places], own, places, None)
            accepted = accepted_epochs(before[decoder], known)
            unmerged = self._given(unmerged, features, own, possible, accepted)
            bound = np.where(accepted[:, None], before["viterbi"][:, None] == places, possible)
        if self.path_model:
            looks = looks_of(unmerged, self.inputs(features))
            paths = self.path_model.sample(unmerged, looks, SAMPLED_PATHS, rng, possible)
        else:
            paths = own.sample(SAMPLED_PATHS, rng, own.allowed_states(possible))
        probabilities, paths = unmerged @ one_hot[places], places[paths].astype(np.int8)
        decoded = self._decoded(probabilities, own, places, bound)
        n_lost = lost[:, self.inputs.given_channels(features)].sum(axis=1)
        columns: dict[str, Array] = {"missing": missing, "lost_channels": n_lost}
        if known is not None:
            columns["scored"] = scored = known >= 0
            probabilities[scored] = one_hot[known[scored]]
            decoded = {way: np.where(accepted, before[way], decoded[way]) for way in decoded}
            for labels in (*decoded.values(), paths):
                labels[..., scored] = known[scored]
        if isinstance(self.estimator, HMMEstimator):
            states = own.states_within(decoded[decoder][:, None] == places)
            columns["state"] = np.array(self.estimator.state_names)[states]
        details = {
            "paths": paths,
            "has_intervals": np.array(bool(self.path_model and self.path_model.supports_intervals)),
            "epochs_by_model_label": unmerged[~missing].sum(axis=0),
            "novelty": np.array(self.novelty(self.inputs, features)),
        }
        durations = np.full(len(features.onsets), self.epoch)
        hypnogram = Annotations(features.onsets, durations, decoded[decoder], names)
        return Prediction(hypnogram, probabilities, decoded, columns, details)

    def _decoded(
        self, probabilities: Floats, own: Lattice, places: Integers, possible: Booleans | None
    ) -> dict[str, Integers]:
        """Each decoder's labels. `places` maps the model's to those of `probabilities`."""
        same = np.eye(probabilities.shape[1])
        if self.change_penalty is None:
            viterbi = places[own.viterbi(own.allowed_states(possible))]
        else:
            viterbi = penalised_path(probabilities, self.change_penalty)
        return {
            "viterbi": viterbi,
            "posterior": probabilities.argmax(axis=1),
            "no_chain": (own.no_chain @ same[places]).argmax(axis=1),
        }

    def _given(
        self,
        probabilities: Floats,
        features: FeatureTable,
        own: Lattice,
        possible: Booleans,
        accepted: Booleans,
    ) -> Floats:
        """A person's scoring corrects epochs that look alike, and binds the chain around it.

        The `accepted` epochs (epochs,) count as scored with their likeliest label, and stay as
        they are.
        """
        likeliest = probabilities == probabilities.max(axis=1, keepdims=True)
        scoring = np.where(accepted[:, None], likeliest, possible)
        weights = corrected(probabilities, self.inputs.relative(features), scoring)
        chain = self.path_model.lattice(weights) if self.path_model else own
        bound = chain.posteriors(chain.allowed_states(scoring))
        weights *= possible * (bound + 1e-9) / (chain.posteriors() + 1e-9)
        weights[accepted] = probabilities[accepted]
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    @property
    def needs_calibration(self) -> bool:
        return True

    def calibrate(
        self, examples: Nights, held_out: Sequence[tuple[Self, Nights]]
    ) -> dict[str, Floats]:
        from physiohmm.tasks.sleep.models.calibration import calibrate

        return calibrate(self, examples, held_out)

    def summarize(self, examples: Nights) -> None:
        if not isinstance(self.estimator, HMMEstimator):
            return
        data = self.training_set(examples, self.estimator.labels)
        sums, epochs = [], []
        for states, night in zip(self.estimator.state_posteriors(data), examples, strict=True):
            sums.append(states.T @ np.nan_to_num(self.inputs.relative(night.features)))
            epochs.append(states.sum(axis=0))
        self.state_means = np.sum(sums, axis=0) / (np.sum(epochs, axis=0)[:, None] + 1e-9)

    @property
    def has_hidden_states(self) -> bool:
        hmm = self.estimator
        return isinstance(hmm, HMMEstimator) and (
            not hmm.settings.supervised or len(set(hmm.state_labels)) < len(hmm.state_labels)
        )

    def hidden_states(self, features: FeatureTable, rng: np.random.Generator) -> Prediction:
        from physiohmm.tasks.sleep.models.states import hidden_states

        return hidden_states(self, features, rng)

    def check_states(
        self, examples: Nights, starts: Sequence[Self], halves: Sequence[Self]
    ) -> None:
        from physiohmm.tasks.sleep.models.states import recurrence

        self.recurrence = recurrence(self, examples, starts, halves)

    @property
    def state_recurrence(self) -> Floats | None:
        return self.recurrence

    def score(self, examples: Nights, criterion: str) -> float:
        assert isinstance(self.estimator, HMMEstimator)
        return self.estimator.score(self.training_set(examples, self.estimator.labels), criterion)

    def describe_inputs(self) -> str:
        text = f"It saw {counted(len(self.inputs.names), 'feature')}, scaled within each night"
        if self.inputs.plain.any():
            text += f", and {self.inputs.plain.sum()} of them also as they are"
        sentences = [f"{text}."]
        if self.reach:
            sentences.append("Each epoch came with the mean of its neighbours.")
        if self.start:
            sentences.append("It started from the built-in model, and learnt the difference.")
        if self.path_model and self.path_model.n_subjects:
            sentences.append(
                "Its probabilities and sampled paths were calibrated on out-of-fold predictions "
                f"for {counted(self.path_model.n_subjects, 'training subject')}."
            )
        return " ".join(sentences)

    def write_details(self, document: Document, data: ReportData, name: str) -> None:
        from physiohmm.tasks.sleep.report.models import write_model

        write_model(document, data, name, self)

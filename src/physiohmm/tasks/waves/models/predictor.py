"""Models whose states go round the cardiac cycle."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.io.archive import stored
from physiohmm.io.records import Example
from physiohmm.models.estimator import ChainEstimator, Lattice
from physiohmm.models.hmm import HMMEstimator
from physiohmm.models.hybrid import CountedChain, HybridEstimator
from physiohmm.models.prediction import Prediction
from physiohmm.models.settings import Generative, Hybrid, chosen
from physiohmm.models.training_set import TrainingSet
from physiohmm.signals.epochs import runs
from physiohmm.tasks.base import Untrained
from physiohmm.tasks.predictor import Predictor
from physiohmm.tasks.waves.cycle import PARTS, cycle
from physiohmm.tasks.waves.features import Leads, derivatives
from physiohmm.tasks.waves.models.delineation import delineate
from physiohmm.tasks.waves.models.excerpts import marked_excerpts
from physiohmm.tasks.waves.models.frames import FRAME
from physiohmm.tasks.waves.models.networks import WaveNetworks

if TYPE_CHECKING:
    from physiohmm.reporting.data import ReportData
    from physiohmm.reporting.document import Document

_DEFAULTS = {
    "states": 3,
    "codewords": 256,
    "components": 3,
    "covariance": "full",
    "start": "cuts",
    "order": 2,
    "longest": 20,
    "evidence_weight": 0.3,
}
_NETWORK_WEIGHT = 0.6
_STEPS_FOR_HMM, _STEPS_FOR_NETWORKS = 100_000, 1_000_000


@stored
@dataclass(eq=False, repr=False)
class WavePredictor(Predictor[Leads, ChainEstimator[Any, Floats, Any, Any]]):
    """An estimator whose labels are the parts of the cycle.

    Attributes
    ----------
    reads_derivatives : bool
        Whether the estimator gets the ECG's slopes and curvatures, and not its samples.
    worst_score : float
        Below a step's best, so that no single step can overrule the cycle.
    """

    reads_derivatives: bool
    worst_score: float = -12.0

    def predict(self, features: Leads, decoder: str) -> Prediction:
        return delineate(features, self._lattice, decoder)

    def _lattice(self, ecg: Floats) -> Lattice:
        lattice = self.estimator.lattice(derivatives(ecg) if self.reads_derivatives else ecg)
        relative = lattice.log_scores - lattice.log_scores.max(axis=1, keepdims=True)
        return replace(lattice, log_scores=np.maximum(relative, self.worst_score))

    def describe_inputs(self) -> str:
        return "Its states formed a cardiac cycle."

    def write_details(self, document: Document, data: ReportData, name: str) -> None:
        from physiohmm.tasks.waves.report import write_cycle

        write_cycle(document, name, self.estimator)


def new_hmm(
    settings: Generative, examples: Sequence[Example[Leads]], rng: np.random.Generator
) -> Untrained[Leads]:
    """A cyclic HMM of any generative kind, and the runs of marked beats that it learns from."""
    settings = settings.filled(_DEFAULTS)
    per_part, sequences, labels = chosen(settings.states), [], []
    for excerpt in marked_excerpts(examples, per_part, _STEPS_FOR_HMM, rng):
        values = derivatives(excerpt.ecg)
        parts = np.where(excerpt.sure, excerpt.states // per_part, -1).astype(int)
        for start, stop in runs(excerpt.states >= 0):
            sequences.append(values[start:stop])
            labels.append(parts[start:stop])
    predictor = WavePredictor(HMMEstimator(settings, cycle(per_part)), reads_derivatives=True)
    return predictor, TrainingSet(sequences, labels, PARTS)


def new_hybrid(
    settings: Hybrid, examples: Sequence[Example[Leads]], rng: np.random.Generator
) -> Untrained[Leads]:
    """Networks in front of the cycle, and the marked excerpts that they learn from."""
    excerpts = marked_excerpts(examples, 1, _STEPS_FOR_NETWORKS, rng)
    # The networks know how long a wave lasts, so more states would only slow the decoding.
    chain = CountedChain.of(cycle(1), len(PARTS), _NETWORK_WEIGHT)
    data = TrainingSet(
        [excerpt.ecg for excerpt in excerpts],
        [excerpt.states for excerpt in excerpts],
        PARTS,
        trusted=[excerpt.sure for excerpt in excerpts],
    )
    estimator = HybridEstimator(settings, WaveNetworks(FRAME), chain)
    return WavePredictor(estimator, reads_derivatives=False), data

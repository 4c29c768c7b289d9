"""Signs in the ECG that speak against atrial fibrillation. Their absence may be only noise."""

from dataclasses import dataclass

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.io.archive import stored
from physiohmm.markov.probability import log, log_softmax
from physiohmm.models.training_set import with_context
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.events.features.extract import P_WAVES, REGULARITY


@stored
@dataclass(frozen=True)
class Sign:
    """The log odds of AF fall by `slope` for each unit of `feature` above `threshold`."""

    feature: str
    threshold: float
    slope: float

    def __call__(self, probabilities: Floats, features: FeatureTable) -> Floats:
        """(steps, 2) probabilities of none and AF, given this sign too."""
        nearby = with_context(features.values_of([self.feature]), 1)[:, 1]
        against = self.slope * np.fmax(nearby - self.threshold, 0)
        return np.asarray(np.exp(log_softmax(log(probabilities) + np.outer(against, [1, 0]))))


# Each is a logistic regression with balanced classes: the first on the four leads of LUDB's 200
# ECGs, of which 15 show AF, and the second on the RR intervals of the MIT-BIH AF Database.
RECURRING_P_WAVES = Sign(P_WAVES, 0.84, 5.4)
REGULAR_BENEATH_ECTOPY = Sign(REGULARITY, 2.46, 2.5)

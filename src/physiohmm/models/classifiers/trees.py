"""Gradient-boosted trees, stored in LightGBM's text format."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.errors import InputError
from physiohmm.io.archive import stored

_SETTINGS = {
    "objective": "multiclass",
    "learning_rate": 0.1,
    "num_leaves": 12,
    "min_data_in_leaf": 10,
    "lambda_l2": 10.0,
    "max_delta_step": 2.0,
    "feature_fraction": 0.3,
    "extra_trees": True,
    "max_bin": 63,
    # Together these make the trees depend on the seed alone.
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}


@stored
@dataclass(frozen=True, eq=False)
class Trees:
    """`history` (rounds,) is the mean log-probability of the training labels."""

    text: str
    history: Floats

    def __call__(self, values: Floats) -> Floats:
        """(n, features), with NaN where unknown, to probabilities (n, labels)."""
        from lightgbm.basic import LightGBMError

        try:
            return np.asarray(_parsed(self.text).predict(values, num_threads=1))
        except LightGBMError:
            raise InputError("the model's trees are damaged, or of another version") from None


@lru_cache(maxsize=4)
def _parsed(text: str) -> Any:
    """Parsing takes longer than classifying a short recording."""
    import lightgbm

    return lightgbm.Booster(model_str=text)


def fit_trees(
    values: Floats,
    labels: Integers,
    weights: Floats,
    n_labels: int,
    rounds: int,
    rng: np.random.Generator,
) -> Trees:
    """Fit to rows (n, features), with their `labels` and `weights` (n,)."""
    import lightgbm

    settings = _SETTINGS | {"num_class": n_labels, "seed": int(rng.integers(2**31))}
    rows = lightgbm.Dataset(values, labels, weight=weights)
    log: dict[str, dict[str, list[float]]] = {}
    record = lightgbm.record_evaluation(log)
    booster = lightgbm.train(settings, rows, rounds, valid_sets=[rows], callbacks=[record])
    return Trees(booster.model_to_string(), -np.array(log["training"]["multi_logloss"]))

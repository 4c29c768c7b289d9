"""Scored hypnograms in Python: their measures, and models that simulate them."""

from __future__ import annotations  # For `inspect.signature`, as some imports are deferred.

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from physiohmm.api.frames import Stages, as_hypnogram, is_frame, sleep_task
from physiohmm.api.model import Model
from physiohmm.errors import InputError
from physiohmm.io.limits import MAX_EPOCHS
from physiohmm.io.records import Example
from physiohmm.io.samples import Lights
from physiohmm.measures.dynamics import night_measures
from physiohmm.measures.lights import lights_fault
from physiohmm.tasks import training
from physiohmm.tasks.hypnograms.models.estimator import SemiMarkovEstimator
from physiohmm.tasks.hypnograms.task import HypnogramsTask
from physiohmm.tasks.trained import TrainedModel

if TYPE_CHECKING:
    import pandas as pd

_MOST_SIMULATED = 10 * MAX_EPOCHS


def sleep_measures(
    hypnogram: Any,
    *,
    stages: Stages = "aasm",
    epoch: float = 30.0,
    coding: str | Mapping[int, str] | None = None,
    lights: Lights = (None, None),
) -> pd.Series[float]:
    """Measure one scored night, as a study does for its `measures.tsv`.

    Parameters
    ----------
    hypnogram : DataFrame, path or mne.Annotations
        As for `read_hypnogram`, or what it gives.
    stages, epoch, coding
        As in a study's settings.
    lights : tuple of float or None
        Lights-off and lights-on in seconds. By default the night reaches as far as its scoring.

    Returns
    -------
    Series
        Each measure by its name, such as `awakenings` or `transition_N3_N2`. NaN is undefined.
    """
    import pandas as pd

    if is_frame(hypnogram) and "night" in hypnogram and hypnogram.night.nunique() > 1:
        raise InputError('give one night at a time, as from `groupby("night")`')
    reader = sleep_task(stages=stages, epoch=epoch, coding=coding)
    epochs = as_hypnogram(hypnogram, reader, "the hypnogram", onsets=None)
    if fault := lights_fault(lights, 0, epochs.onsets[-1] + epoch, epoch):
        raise InputError(fault)
    night = HypnogramsTask(reader.settings).night(epochs, epochs.labels[None], lights)
    return pd.Series({name: values[0] for name, values in night_measures(night).items()})


class SleepSimulator(Model):
    """Markov models of scored hypnograms, which make up new nights.

    Parameters
    ----------
    stages : str, list or mapping
        As in a study's settings.
    epoch : float
        Seconds in an epoch.
    """

    def __init__(self, *, stages: Stages = "aasm", epoch: float = 30.0) -> None:
        super().__init__(None)
        self._reader = sleep_task(stages=stages, epoch=epoch)

    @classmethod
    def of(cls, trained: TrainedModel) -> Self:
        """The simulator for a stored model of hypnograms."""
        simulator = cls()
        simulator._trained = trained
        simulator._reader = sleep_task(**simulator._task_settings())
        return simulator

    def fit(self, hypnograms: Sequence[Any]) -> Self:
        """Fit to the sleep periods of some nights.

        Parameters
        ----------
        hypnograms : list of DataFrame or path
            As `read_hypnogram` gives or takes them.

        Returns
        -------
        SleepSimulator
            The model itself.
        """
        if (
            not isinstance(hypnograms, list | tuple)
            or not hypnograms
            or self._is_stage(hypnograms[0])
        ):
            raise InputError("`hypnograms` must be a list, with an entry for each night")
        task, examples = HypnogramsTask(self._reader.settings), []
        for number, source in enumerate(hypnograms):
            name = f"hypnograms[{number}]"
            period = task.sleep_period(as_hypnogram(source, self._reader, name, onsets=None))
            if len(period.labels) < 2:
                raise InputError(f"{name} holds no period of sleep")
            examples.append(Example(name, name, period, period))
        self._trained = training.fit(task, task.recommended, examples, training.Seeds())
        return self

    def _is_stage(self, entry: object) -> bool:
        return isinstance(entry, str) and entry in self._reader.labels

    def simulate(
        self, n_nights: int = 1, hours: float = 8.0, *, form: str = "time_varying", seed: int = 0
    ) -> pd.DataFrame:
        """Sample synthetic nights, each from the onset of sleep.

        Parameters
        ----------
        n_nights : int
        hours : float
            The length of each.
        form : {"time_varying", "duration", "chain"}
        seed : int

        Returns
        -------
        DataFrame
            A row for each epoch: `night`, which counts from 1, `onset`, `duration` and `label`.
        """
        import pandas as pd

        estimator, epoch = self.estimator, self.trained.epoch
        assert isinstance(estimator, SemiMarkovEstimator)
        if form not in estimator.models:
            raise InputError(
                f"this model has the forms {', '.join(estimator.models)}, not {form!r}; "
                "`time_varying` is fitted by `fit`, and by a study with `simulate: true`"
            )
        length = round(hours * 3600 / epoch)
        if not (min(length, n_nights) >= 1 and length * n_nights <= _MOST_SIMULATED):
            raise InputError(f"simulate from 1 to {_MOST_SIMULATED:,} epochs in all")
        nights = estimator.models[form].simulate(length, n_nights, np.random.default_rng(seed))
        columns = {
            "night": np.arange(1, n_nights + 1).repeat(length),
            "onset": np.tile(epoch * np.arange(length), n_nights),
            "duration": epoch,
            "label": np.array(self.labels, object)[nights.ravel()],
        }
        return pd.DataFrame(columns)

    def __repr__(self) -> str:
        state = " ".join(self.labels) if self._trained else "not fitted"
        return f"<SleepSimulator | {state}>"

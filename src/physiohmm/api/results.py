"""A study's results folder as DataFrames."""

from __future__ import annotations  # For `inspect.signature`, as some imports are deferred.

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from physiohmm.errors import InputError
from physiohmm.io.exports import read_table
from physiohmm.io.table_files import TableFiles, tables_in
from physiohmm.pipeline.steps.evaluate import METRICS_VERSION
from physiohmm.tasks.base import TASKS
from physiohmm.wording import listed

if TYPE_CHECKING:
    from physiohmm.api.model import Model


@dataclass(frozen=True, repr=False)
class Results:
    """What a study wrote.

    Attributes
    ----------
    folder : Path
    metrics : dict
        Each model's `metrics.json`, by the model's name.
    """

    folder: Path
    metrics: dict[str, dict[str, Any]]

    def __repr__(self) -> str:
        return f"<Results {self.folder} | {listed(self.metrics)}>"

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for each model: its name and kind, what it was tested on, and its scores."""
        rows = [
            {"model": name}
            | {key: metrics[key] for key in ("kind", "n_recordings", "n_subjects")}
            | (TASKS[metrics["task"]].main_scores(metrics) if metrics["n_recordings"] else {})
            for name, metrics in self.metrics.items()
        ]
        scores = pd.DataFrame(rows)
        return scores.astype(dict.fromkeys(scores.columns[4:], float))

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """All models' predictions of all recordings, with the columns `model` and `recording`."""
        tables = {
            (name, recording): read_table(self.folder / name / "predictions" / f"{recording}.tsv")
            for name, metrics in self.metrics.items()
            for recording in sorted(r for fold in metrics["folds"].values() for r in fold["test"])
        }
        if not tables:
            return pd.DataFrame(columns=["model", "recording", "onset", "duration", "label"])
        joined = pd.concat(tables, names=["model", "recording"])
        return joined.reset_index(["model", "recording"]).reset_index(drop=True)

    @property
    def tables(self) -> Mapping[str, pd.DataFrame]:
        """The report's tables by name, and each model's as in `default/sleep_statistics`."""
        paths = tables_in(self.folder / "tables").paths
        for name in self.metrics:
            files = tables_in(self.folder / name / "tables").paths
            paths |= {f"{name}/{title}": path for title, path in files.items()}
        return TableFiles(paths)

    @property
    def features(self) -> Mapping[str, pd.DataFrame]:
        """The features of a sleep study, by recording."""
        return tables_in(self.folder / "features")

    def model(self, name: str) -> Model:
        """Open one of the study's models."""
        from physiohmm.api.loading import load_model

        if name not in self.metrics:
            raise InputError(f"{self.folder} has no model {name!r}; it has {listed(self.metrics)}")
        return load_model(self.folder / name / "model.npz")


def load_results(folder: Path | str) -> Results:
    """Open the results folder of a study.

    Parameters
    ----------
    folder : path
        Such as ``results/study``.

    Returns
    -------
    Results
        With `scores`, `predictions`, `tables` and `features`.
    """
    folder, metrics = Path(folder).expanduser(), {}
    for path in sorted(folder.glob("*/metrics.json")):
        try:
            values = json.loads(path.read_text("utf-8"))
        except ValueError:
            raise InputError(f"{path}: is damaged") from None
        if isinstance(values, dict) and {"format_version", "folds"} <= values.keys():
            if values["format_version"] > METRICS_VERSION:
                raise InputError(f"{path}: was written by a later physiohmm; upgrade it")
            metrics[path.parent.name] = values
    if not metrics:
        raise InputError(
            f"{folder}: holds no results of a study, which has a folder for each model"
        )
    return Results(folder, metrics)

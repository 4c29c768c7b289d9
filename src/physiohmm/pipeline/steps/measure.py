"""Write the measures of every recording, and their comparison, for one model."""

import logging
from collections.abc import Sequence
from typing import Any

import pandas as pd

from physiohmm.io import archive
from physiohmm.io.exports import write_table
from physiohmm.io.ledger import Ledger
from physiohmm.io.parquet import ChunkWriter
from physiohmm.io.records import Audit, Example
from physiohmm.measures.night import MODEL, REFERENCE, Night, decoded_path, sampled_paths
from physiohmm.measures.states import StateCounts
from physiohmm.measures.tables import CohortMeasures, bouts_table
from physiohmm.models.prediction import Outcome
from physiohmm.pipeline.batches import measures_writer
from physiohmm.pipeline.cohort import entries, lights_of
from physiohmm.pipeline.study import Study
from physiohmm.tasks.base import recording_rng
from physiohmm.tasks.predictor import Predictor
from physiohmm.tasks.trained import TrainedModel
from physiohmm.tasks.training import Seeds

log = logging.getLogger(__name__)


def measure(
    study: Study, name: str, examples: Sequence[str], decoded: Sequence[str], model: str, audit: str
) -> None:
    """`model` is the one that is kept. `measures.tsv` is written last."""
    findings: Audit = archive.load(audit)
    cohort = _Cohort(study, findings, TrainedModel.load(model).predictor)
    with Ledger(study.results, measures_writer(name)).publishing(last="measures.tsv") as draft:
        (folder := draft / name / "tables").mkdir(parents=True)
        with ChunkWriter(folder / "paths.parquet") as paths:
            for outcome in (outcome for path in decoded for outcome in archive.load(path)):
                if outcome.recording not in findings.skipped:
                    cohort.add_outcome(outcome, paths)
        for _, example in entries(examples, (facts.recording for facts in findings.usable)):
            cohort.add_example(example)
        for title, table in cohort.tables().items():
            write_table(folder / f"{title}.tsv", table)
            log.info("%s: %d rows", title, len(table))


class _Cohort:
    """Asks the task what it measures of each outcome, and after those of each example."""

    def __init__(self, study: Study, audit: Audit, predictor: Predictor[Any, Any]) -> None:
        self._task, self._seed = study.settings.new_task(audit.labels), study.settings.seed
        self._lights, self._predictor = lights_of(study.samples, audit), predictor
        self._of_labels = CohortMeasures(study.samples, study.grouping)
        self._of_states = CohortMeasures(study.samples, study.grouping)
        self._counts = StateCounts()
        self._decoded_nights: dict[str, Night | None] = {}

    def add_outcome(self, outcome: Outcome, paths: ChunkWriter) -> None:
        """The task's summary, and any sampled hypnograms, whose bouts go to `paths`."""
        recording, prediction = outcome.recording, outcome.prediction
        if "paths" in prediction.details:
            epochs, lights = prediction.annotations, self._lights[recording]
            if night := self._task.night(epochs, sampled_paths(prediction), lights):
                self._of_labels.add_night(recording, MODEL, night)
                paths.write(bouts_table(recording, night))
                decoded = self._task.night(epochs, decoded_path(prediction), lights)
                self._decoded_nights[recording] = decoded
        for source, summary in self._task.summary(outcome).items():
            self._of_labels.add_summary(recording, source, summary)

    def add_example(self, example: Example[Any]) -> None:
        """The scored night, and what needs the features: measures by stage, and hidden states."""
        recording, reference = example.recording, example.reference
        lights = self._lights[recording]
        scored = reference and self._task.night(reference, reference.labels[None], lights)
        if scored:
            self._of_labels.add_night(recording, REFERENCE, scored)
        for source, night in {
            REFERENCE: scored,
            MODEL: self._decoded_nights.get(recording),
        }.items():
            if night:
                by_stage = self._task.summary_by_stage(example.features, night)
                self._of_labels.add_summary(recording, source, by_stage)
        # Each fold's model has states of its own, so those of the kept model describe all nights.
        if self._predictor.has_hidden_states:
            rng = recording_rng(self._seed, recording, 0)
            states = self._predictor.hidden_states(example.features, rng)
            if night := self._task.night(states.annotations, sampled_paths(states), lights):
                self._counts.add(example.subject, states, reference, night)
                if states.annotations.names != self._predictor.estimator.labels:
                    self._of_states.add_night(recording, MODEL, night)

    def tables(self) -> dict[str, pd.DataFrame]:
        rng = Seeds(self._seed, "").rng("permutations")
        tables = self._of_labels.tables(rng) | self._counts.tables(self._predictor.state_recurrence)
        of_states = self._of_states.tables(rng) if self._of_states else {}
        return tables | {f"state_{title}": table for title, table in of_states.items()}

"""The task `events`: episodes of any named labels in a long recording."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from physiohmm.errors import InputError
from physiohmm.io.recordings import recording_start
from physiohmm.io.records import Example
from physiohmm.io.samples import Sample
from physiohmm.models.classifiers.scikit_learn import ScikitLearn
from physiohmm.models.prediction import Outcome, Prediction
from physiohmm.models.settings import Generative, Hybrid, ModelSettings, Pretrained
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.ecg import ecg_quality, standard_ecg
from physiohmm.signals.epochs import epoch_onsets
from physiohmm.signals.heartbeats import beats_in
from physiohmm.signals.quality import ChannelQuality
from physiohmm.signals.recording import Recording
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.base import Untrained, recording_rng, register_task
from physiohmm.tasks.events.annotations import read_episodes, write_episodes
from physiohmm.tasks.events.features.extract import FEWEST_INTERVALS, heart_table
from physiohmm.tasks.events.known import KNOWN, NONE, canonical, event_name, only_known
from physiohmm.tasks.events.models import builtin
from physiohmm.tasks.events.models.defaults import new_event_predictor
from physiohmm.tasks.events.models.predictor import EventPredictor, Recordings
from physiohmm.tasks.settings import listed_names
from physiohmm.tasks.tabular import TabularTask
from physiohmm.tasks.trained import TrainedModel
from physiohmm.wording import listed

if TYPE_CHECKING:
    import pandas as pd

    from physiohmm.reporting.page import Report

_MOST_EVENTS = 20


@register_task
class EventsTask(TabularTask):
    name = "events"
    sources = ("signal", "beats", "features")
    options = frozenset({"events", "epoch", "label_column", "label_duration", "compare"})
    kinds = (Generative, Hybrid, ScikitLearn, Pretrained)
    recommended = Hybrid(hidden=64)
    unused = frozenset({"amplitude", "supervised", "selection", "pretrained"})
    has_measures = True

    @property
    def events(self) -> tuple[str, ...]:
        """The names of what is to be found."""
        return tuple(self.settings.events or ())

    @property
    def labels(self) -> tuple[str, ...]:
        return NONE, *self.events

    @classmethod
    def default_settings(cls, settings: Mapping[str, Any]) -> dict[str, object]:
        typed = settings.get("events") or ()
        names = typed if isinstance(typed, dict) else listed_names(typed)
        event = only_known(tuple(map(str, names)))
        return {"epoch": event.epoch} if event else {}

    @property
    def builtin_file(self) -> Path:
        event = only_known(self.events)
        assert event is not None
        return builtin.builtin_file(event)

    def study_fault(self) -> str | None:
        if not self.events:
            return "name the labels to find, as in `events: [AFIB]`"
        if len(self.events) > _MOST_EVENTS:
            return f"`events` has {len(self.events):,} labels, past the limit of {_MOST_EVENTS}"
        owners = {NONE: NONE, "": NONE}
        for name, labels in (self.settings.events or {}).items():
            for label in {canonical(label): label for label in (name, *labels)}.values():
                if canonical(label) in owners:
                    return f"`events`: {label!r} stands for {owners[canonical(label)]!r} already"
                owners[canonical(label)] = name
        return None

    def model_fault(self, model: ModelSettings, samples: Sequence[Sample]) -> str | None:
        if not isinstance(model, Pretrained):
            return super().model_fault(model, samples)
        if not (event := only_known(self.events)):
            choices = " and for ".join(f"`events: [{name}]`" for name in KNOWN)
            return f"there are built-in models for {choices}; others need annotated recordings"
        if self.settings.epoch != event.epoch:
            return f"the built-in model of {event.name} needs an `epoch` of {event.epoch:g} s"
        if lacking := [row.recording for row in samples if not (row.beats or row.channels)]:
            return f"the built-in model needs `beats` or an `ecg` channel; {lacking[0]!r} has none"
        return None

    def n_state_groups(self, model: ModelSettings) -> int:
        return len(self.labels)

    def measure_features(self, recording: Recording) -> tuple[FeatureTable, list[ChannelQuality]]:
        epoch, beats, ecg, name = self.settings.epoch, recording.beats, None, "beat times"
        if not len(onsets := epoch_onsets(recording.duration, epoch)):
            raise InputError(f"it is shorter than one `epoch` of {epoch:g} s")
        if recording.ecg:
            ecg = standard_ecg(lead := recording.ecg[0])
            name = ecg_quality(lead, ecg).name
            beats = beats_in(ecg) if beats is None else beats
        if beats is None:
            raise InputError("finding events needs beat times, or a channel named under `ecg`")
        table = heart_table(beats, onsets, epoch, ecg)
        notes = (f"fewer than {FEWEST_INTERVALS} RR intervals",) if table.missing.all() else ()
        return table, [ChannelQuality(name, float(1 - table.missing.mean()), notes)]

    def annotate(
        self, sample: Sample, annotation: Path, features: FeatureTable
    ) -> tuple[FeatureTable, Annotations]:
        from physiohmm.io.features import check_no_label_leak

        reference = read_episodes(
            annotation,
            self.settings.events or {},
            features.onsets,
            self.settings.epoch,
            start=recording_start(sample.signal) if sample.signal else None,
            column=self.settings.label_column,
            line_duration=self.settings.label_duration,
        )
        if sample.features:
            check_no_label_leak(sample.features, features, reference.labels)
        return features, reference

    def new_predictor(
        self,
        settings: Generative | Hybrid | ScikitLearn,
        examples: Recordings,
        rng: np.random.Generator,
    ) -> Untrained[FeatureTable]:
        return new_event_predictor(settings, examples, self.labels, self.settings.epoch, rng)

    def predict(
        self, model: TrainedModel, example: Example[FeatureTable], decoder: str, seed: int
    ) -> Prediction:
        """A model serves any study of the same events, however that spells them."""
        assert isinstance(model.predictor, EventPredictor)
        if list(map(event_name, model.labels)) != list(map(event_name, self.labels)):
            raise InputError(f"it finds {listed(model.labels[1:])}; set `events` so, in that order")
        rng = recording_rng(seed, example.recording, len(example.features.onsets))
        prediction = model.predictor.predict(example.features, decoder, rng)
        return replace(prediction, annotations=replace(prediction.annotations, names=self.labels))

    def metrics(self, outcomes: Sequence[Outcome], rng: np.random.Generator) -> dict[str, Any]:
        from physiohmm.tasks.events.scoring import event_metrics

        metrics = super().metrics(outcomes, rng)
        pooled, by_recording = event_metrics(outcomes, self.events, rng)
        for outcome, scores in zip(outcomes, by_recording, strict=True):
            metrics["recordings"][outcome.recording]["events"] = scores
        return metrics | {"events": pooled}

    def tables(self, outcomes: Sequence[Outcome]) -> dict[str, pd.DataFrame]:
        from physiohmm.tasks.events.scoring import burden_table, episode_table

        return {"episodes": episode_table(outcomes), "burden": burden_table(outcomes)}

    def summary(self, outcome: Outcome) -> dict[str, dict[str, float]]:
        from physiohmm.tasks.events.scoring import recording_burdens

        bounds = {f"{event}_burden_{end}" for event in self.events for end in ("low", "high")}
        return {
            source: {name: value for name, value in measures.items() if name not in bounds}
            for source, measures in recording_burdens(outcome).items()
        }

    def export(self, stem: Path, outcome: Outcome) -> None:
        prediction = outcome.prediction
        write_episodes(f"{stem}.events", prediction.annotations, prediction.columns["missing"])

    def report(self) -> Report:
        from physiohmm.tasks.events.report import EventsReport

        return EventsReport(f"episodes of {listed(self.events)}", "step")

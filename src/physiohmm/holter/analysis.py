"""From an ECG or a series of beats to their classes, intervals and episodes."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from physiohmm.arrays import Floats
from physiohmm.errors import InputError
from physiohmm.evaluation.matching import within
from physiohmm.evaluation.spans import overlaps
from physiohmm.holter.gaps import find_gaps, without_gaps
from physiohmm.io.beat_series import BeatSeries
from physiohmm.measures.heart import MOST_IRREGULAR
from physiohmm.measures.heartbeats import Heartbeats
from physiohmm.models.prediction import Prediction
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.clock import ClockTime, time_of_day
from physiohmm.signals.ecg import (
    RATE,
    SHORTEST_STRETCH,
    ecg_quality,
    standard_ecg,
    too_fast,
    unusable_spans,
)
from physiohmm.signals.ecg_quality import FASTEST_HEART
from physiohmm.signals.epochs import runs
from physiohmm.signals.heartbeats import beats_in
from physiohmm.signals.recording import Channel
from physiohmm.tasks.base import Task
from physiohmm.tasks.beats.features import extract_beats
from physiohmm.tasks.beats.task import BeatsTask
from physiohmm.tasks.events.features.morphology import p_wave_recurrence
from physiohmm.tasks.events.models.builtin import find_events
from physiohmm.tasks.events.models.signs import RECURRING_P_WAVES
from physiohmm.tasks.trained import TrainedModel
from physiohmm.tasks.waves.features import Leads
from physiohmm.tasks.waves.task import WavesTask

_REGULAR = 0.06  # the median relative change between RR intervals that sinus rhythm stays below
_DOUBTFUL_STEPS = 3  # on either side of AF, which is half of the widest window of its features
_SAME_TIME = 0.98  # of the analysed steps


@dataclass(frozen=True, eq=False, repr=False)
class Holter:
    """What was found in one recording.

    Attributes
    ----------
    source : str
        What the input was read as.
    start : float
        The time of day of the start in seconds, or NaN.
    classified : Heartbeats
        With the classes as the model or the file gave them.
    gaps : ndarray, shape (gaps, 2)
        The part of the unusable time in which the signal seemed sound, but no beat was found.
    events : dict of Prediction
        By their label, "AF" and perhaps "apnea".
    lead : Channel or None
    waves : Prediction or None
        The P waves, QRS complexes and T waves of the `lead`.
    looks_like_af : bool
        Whether an ECG that is too short for the model of AF is irregular and shows no P waves.
    """

    source: str
    start: float
    classified: Heartbeats
    gaps: Floats
    events: dict[str, Prediction]
    lead: Channel | None = None
    waves: Prediction | None = None
    looks_like_af: bool = False

    @cached_property
    def fibrillation(self) -> Floats:
        """(spans, 2) the seconds that may be AF, and so give no PR, HRV or S beats."""
        if self.looks_like_af:
            return np.array([[0, self.classified.duration]])
        return _perhaps_af(self.events["AF"], self.classified.duration)

    @cached_property
    def beats(self) -> Heartbeats:
        """In AF no beat is premature, so one that was classed as supraventricular is N."""
        beats = self.classified
        if beats.labels is None:
            return beats
        is_conducted = (beats.labels == "S") & within(beats.times, self.fibrillation)
        return replace(beats, labels=np.where(is_conducted, "N", beats.labels))


def analyse_lead(lead: Channel, start: ClockTime | None, overnight: bool) -> Holter:
    """Detect and classify the beats of an ECG, delineate their waves, and find episodes."""
    if len(lead.samples) < SHORTEST_STRETCH * lead.rate:
        raise InputError(f"{lead.name!r} lasts less than {SHORTEST_STRETCH:g} s")
    ecg = standard_ecg(lead)
    ecg_quality(lead, ecg)
    times = beats_in(ecg)
    beats = Heartbeats(times, None, len(ecg) / RATE, unusable_spans(ecg))
    beats = without_gaps(beats, gaps := find_gaps(beats, ecg))
    if not beats.whole.any():
        raise InputError(f"{lead.name!r} has no usable ECG: it is flat, clipped or blank")

    def classified() -> Prediction:
        return _predicted(BeatsTask(), extract_beats(ecg, times))

    # NumPy and LightGBM release the GIL, so the two halves share the cores. Further threads of
    # BLAS would only compete with them.
    with threadpool_limits(1), ThreadPoolExecutor(1) as pool:
        pending = pool.submit(classified)
        waves = _predicted(WavesTask(), Leads((ecg,), times))
        events = _events(beats, ecg, overnight)
        classes = pending.result()
    labels = np.array(classes.annotations.names)[classes.annotations.labels]
    beats = replace(beats, labels=labels)
    looks_like_af = bool(events["AF"].columns["missing"].all()) and _looks_like_af(beats, ecg)
    return Holter("ECG", time_of_day(start), beats, gaps, events, lead, waves, looks_like_af)


def _looks_like_af(beats: Heartbeats, ecg: Floats) -> bool:
    changes = np.abs(np.diff(np.log(beats.rr[beats.whole])))
    (recurrence,) = p_wave_recurrence(ecg, beats.times, np.array([beats.duration / 2]))
    has_p_waves = recurrence > RECURRING_P_WAVES.threshold
    return bool(len(changes) and np.median(changes) > _REGULAR and not has_p_waves)


def analyse_series(series: BeatSeries, classes: Annotations | None, overnight: bool) -> Holter:
    """Find episodes in beats without an ECG. `classes` are the same beats with their labels."""
    beats = Heartbeats(series.times, None, float(series.times.max(initial=0)), series.gaps)
    # A detector gives all its beats one symbol, which says nothing of their class.
    if classes and np.ptp(classes.labels):
        beats = Heartbeats.of(classes, series.gaps)
    if not beats.whole.any():
        raise InputError("holds no two beats in a row")
    if (rate := 60 / float(np.median(beats.rr))) > FASTEST_HEART:
        raise InputError(too_fast("of these beats", rate))
    beats = without_gaps(beats, gaps := find_gaps(beats, None))
    events = _events(beats, None, overnight)
    return Holter(series.source, time_of_day(series.start), beats, gaps, events)


def _predicted(task: Task[Any], features: Any) -> Prediction:
    model = TrainedModel.load(task.builtin_file)
    return model.predictor.predict(features, model.settings.decoder)


def _events(beats: Heartbeats, ecg: Floats | None, overnight: bool) -> dict[str, Prediction]:
    af = _without(find_events("AF", beats.times, beats.duration, ecg), beats.unusable)
    if not overnight:
        return {"AF": af}
    # Apnea shows in the cycles of the sinus rhythm, which AF does not have.
    unseen = np.vstack([beats.unusable, _perhaps_af(af, beats.duration)])
    apnea = find_events("apnea", beats.times, beats.duration, ecg)
    return {"AF": af, "apnea": _without(apnea, unseen)}


def _perhaps_af(af: Prediction, duration: float) -> Floats:
    """An episode's ends may be some steps out, and it may go on through missing steps."""
    from scipy.ndimage import binary_dilation

    is_af, missing = af.annotations.labels > 0, af.columns["missing"]
    if 100 * is_af.sum() > MOST_IRREGULAR * (~missing).sum():
        return np.array([[0, duration]])
    doubtful = binary_dilation(is_af, iterations=_DOUBTFUL_STEPS)
    spans = [span for span in runs(doubtful | missing) if is_af[slice(*span)].any()]
    edges = np.append(af.annotations.onsets, duration)
    return np.asarray(edges[np.array(spans, int).reshape(-1, 2)])


def _without(found: Prediction, spans: Floats) -> Prediction:
    """Each step that reaches into `spans` (spans, 2) becomes missing."""
    steps, was_missing = found.annotations, found.columns["missing"]
    missing = was_missing | overlaps(steps.onsets, steps.onsets + steps.durations, spans)
    steps = replace(steps, labels=np.where(missing, 0, steps.labels))
    # The details give the burden's interval, which holds only for about the same time.
    is_same_time = (~missing).sum() >= _SAME_TIME * (~was_missing).sum()
    details = found.details if is_same_time else {}
    return Prediction(steps, found.probabilities, columns={"missing": missing}, details=details)

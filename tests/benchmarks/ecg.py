"""The figures of beat detection in docs/beats.md, and of docs/segments.md, on one core.

    uv run --group peers python tests/benchmarks/ecg.py DATA PART

DATA holds the folders mitdb and slpdb-eeg, each with its sample sheet.
"""

import argparse
import csv
import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

sys.path.insert(0, str(Path(__file__).parents[1]))

import cohorts
from ecg_tasks.study import outcome_of
from physiohmm.evaluation.matching import detection_scores, match, within
from physiohmm.evaluation.splits import subject_folds
from physiohmm.io.physionet import import_wfdb
from physiohmm.io.recordings import read_recording, recording_start
from physiohmm.io.records import Example
from physiohmm.signals.heartbeats import detect_beats
from physiohmm.tasks.beats.annotations import read_beat_classes
from physiohmm.tasks.segments.annotations import read_stretches
from physiohmm.tasks.segments.task import SegmentsTask
from physiohmm.tasks.waves.reference import boundaries


class Seeds:
    """One random stream for preparing, and one for each part of training."""

    def __init__(self, seed):
        self.seed = seed

    def rng(self, purpose, *part):
        return np.random.default_rng([self.seed, int(purpose == "train"), *part])


def fit(task, settings, examples, seed=0):
    return cohorts.fit(task, settings, examples, Seeds(seed))


def rows_of(folder, split=None):
    with (folder / "samples.tsv").open() as file:
        return [row for row in csv.DictReader(file, delimiter="\t") if row.get("split") == split]


def detection(data):
    import neurokit2 as nk
    from sleepecg import detect_heartbeats

    def by_neurokit(lead):
        cleaned = nk.ecg_clean(lead.samples.astype(float), lead.rate)
        return nk.ecg_peaks(cleaned, lead.rate)[1]["ECG_R_Peaks"] / lead.rate

    detectors = {
        "physiohmm": detect_beats,
        "SleepECG": lambda lead: detect_heartbeats(lead.samples / 1e3, lead.rate) / lead.rate,
        "NeuroKit2": by_neurokit,
    }
    counts = {name: np.zeros(4, int) for name in detectors}
    for header in sorted((data / "mitdb").glob("*.hea")):
        names = import_wfdb().rdheader(str(header.with_suffix(""))).sig_name
        (lead,) = read_recording(header, ecg=["MLII" if "MLII" in names else names[0]]).ecg
        marks = read_beat_classes(header.with_suffix(".atr"))
        truth, flutter = marks.onsets[marks.labels >= 0], boundaries(marks)[marks.labels < 0]
        for name, detector in detectors.items():
            found = detector(lead)
            hit = match(found, truth) >= 0
            counts[name] += hit.sum(), len(truth), len(found), (~hit & within(found, flutter)).sum()
    for name, (hits, reference, found, in_flutter) in counts.items():
        strict = detection_scores(hits, reference, found)
        print(
            f"{name}: sensitivity {strict['sensitivity']:.2%}, precision {strict['precision']:.2%},"
            f" or {hits / (found - in_flutter):.2%} outside ventricular flutter"
        )


def segments(data):
    task, folder, examples = (
        SegmentsTask(labels=["W", "N1", "N2", "N3", "REM"]),
        data / "slpdb-eeg",
        [],
    )
    for row in rows_of(folder):
        recording = read_recording(folder / row["signal"], eeg=[row["eeg"]])
        marks = read_stretches(
            folder / row["annotation"],
            stages=None,
            epoch=30,
            duration=recording.duration,
            start=recording_start(folder / row["signal"]),
        )
        recording = replace(recording, stretches=np.column_stack([marks.onsets, marks.durations]))
        examples.append(
            Example(row["recording"], row["subject"], task.extract_features(recording)[0], marks)
        )
    outcomes = []
    for held in subject_folds([own.subject for own in examples], 10, seed=0):
        model = fit(task, task.recommended, [own for own in examples if own.subject not in held])
        outcomes += [outcome_of(model, own) for own in examples if own.subject in held]
    metrics = task.metrics(outcomes, np.random.default_rng(0))
    print({key: value for key, value in metrics.items() if key != "recordings"})


if __name__ == "__main__":
    parts = {part.__name__: part for part in (detection, segments)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=parts)
    given = parser.parse_args()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        parts[given.part](given.data)

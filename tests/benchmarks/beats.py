"""The classification figures of docs/beats.md, on one core.

    uv run python tests/benchmarks/beats.py DATA PART

DATA holds the folders mitdb and ludb.
"""

import argparse
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from physiohmm.datasets.public_records import MITDB_DS1, MITDB_DS2
from physiohmm.evaluation.splits import subject_folds
from physiohmm.io.physionet import read_marks
from physiohmm.io.recordings import read_recording
from physiohmm.io.records import Example
from physiohmm.models.kinds import Discrete, Mixture
from physiohmm.models.prediction import Outcome
from physiohmm.pipeline.recipes.beats import SETTINGS, lead_samples
from physiohmm.pipeline.recipes.common import read_examples, train_builtin
from physiohmm.signals.ecg import standard_ecg
from physiohmm.signals.recording import Channel
from physiohmm.tasks.beats.annotations import read_beat_classes
from physiohmm.tasks.beats.features import extract_beats
from physiohmm.tasks.beats.task import BeatsTask
from physiohmm.tasks.trained import TrainedModel
from physiohmm.tasks.training import Seeds, fit

TASK = BeatsTask()
PACED = ("102", "104", "107", "217")
# The first of these that a header's diagnoses match is the record's group.
DIAGNOSES = {
    "ventricular pacing": "ventricular pacing",
    "extrasystoles": "extrasystole",
    "fibrillation or flutter": "atrial f",
    "complete bundle branch block": "#complete",
    "others": "",
}


def mlii(data, records, change=lambda recording: recording):
    """The records' examples, with the reference's beats unless `change` takes them away."""
    examples = []
    for name in records:
        marks = read_beat_classes(data / "mitdb" / f"{name}.atr")
        recording = read_recording(data / "mitdb" / f"{name}.hea", ecg=["MLII"])
        recording = change(replace(recording, beats=marks.onsets[marks.labels >= 0]))
        examples.append(Example(name, name, TASK.extract_features(recording)[0], marks))
    return examples


def slow_and_inverted(recording):
    from scipy.signal import resample_poly

    (lead,) = recording.ecg
    samples = -0.01 * resample_poly(lead.samples, 128, round(lead.rate), padtype="line")
    return replace(recording, ecg=(Channel(lead.name, samples, 128),))


def predict(model, features):
    return model.predictor.predict(features, model.settings.decoder)


def outcomes_of(model, examples):
    return [
        Outcome(e.recording, e.subject, predict(model, e.features), e.reference) for e in examples
    ]


def report(name, outcomes):
    metrics = TASK.metrics(outcomes, np.random.default_rng(0))
    print(name, metrics["confusion"])
    for label in TASK.labels:
        interval = np.round(np.array(metrics["intervals"]["f1"][label], float), 2)
        print(f"  {label} F1 {metrics['f1'][label] or 0:.4f} {interval}")
    for other, scores in metrics["alternatives"].items():
        print(" ", other, {label: round(f1 or 0, 4) for label, f1 in scores["f1"].items()})
    sys.stdout.flush()


def validation(data):
    """Four folds by subject inside DS1, for choosing among designs."""
    examples, outcomes = mlii(data, MITDB_DS1), []
    for held in subject_folds(MITDB_DS1, 4, seed=0):
        train = [example for example in examples if example.subject not in held]
        model = fit(TASK, TASK.recommended, train, Seeds())
        outcomes += outcomes_of(model, [e for e in examples if e.subject in held])
    report("hybrid", outcomes)


def split(data):
    """DS1 to DS2."""
    train = mlii(data, MITDB_DS1)
    tests = {
        "given beats": mlii(data, MITDB_DS2),
        "detected beats": mlii(data, MITDB_DS2, lambda recording: replace(recording, beats=None)),
        "128 Hz, gain -0.01": mlii(data, MITDB_DS2, slow_and_inverted),
    }
    for seed in range(3):
        model = fit(TASK, TASK.recommended, train, Seeds(seed))
        for name, test in tests.items():
            report(f"hybrid, seed {seed}, {name}", outcomes_of(model, test))
    for settings in (Discrete(), Mixture()):
        model = fit(TASK, settings, train, Seeds())
        report(settings.kind, outcomes_of(model, tests["given beats"]))


def builtin(data):
    """The built-in model's recipe in four folds by subject, with one paced record in each."""
    examples, outcomes = read_examples(TASK, lead_samples(data / "mitdb")), []
    unpaced = {example.subject for example in examples} - set(PACED)
    for others, paced in zip(subject_folds(unpaced, 4, seed=0), PACED, strict=True):
        held = {*others, paced}
        model = train_builtin(TASK, SETTINGS, [e for e in examples if e.subject not in held])
        outcomes += outcomes_of(model, [e for e in examples if e.subject in held])
    for name, is_mlii in {"MLII": True, "other leads": False}.items():
        chosen = [outcome for outcome in outcomes if outcome.recording.endswith("MLII") == is_mlii]
        report(f"{len(chosen)} of {name}", chosen)
        report_symbols(data, chosen)


def report_symbols(data, outcomes):
    """The classes given to paced beats, bundle branch block and ventricular escape beats."""
    counts = defaultdict(dict)
    for outcome in outcomes:
        times, symbols, _ = read_marks(data / "mitdb" / f"{outcome.recording[:3]}.atr")
        marks = outcome.prediction.annotations
        for symbol in set("/fLRE") & set(symbols):
            labels = marks.labels[np.isin(marks.onsets, times[np.array(symbols) == symbol])]
            counts[symbol][outcome.recording] = np.bincount(labels, minlength=5).tolist()
    for symbol, by_recording in sorted(counts.items()):
        print(" ", symbol, np.sum(list(by_recording.values()), axis=0), by_recording)


def ludb(data):
    """The classes that the built-in model gives to detected beats, by the record's diagnoses."""
    model = TrainedModel.load(TASK.builtin_file)
    counts, records = defaultdict(int), defaultdict(set)
    for header in sorted((data / "ludb").glob("*.hea")):
        diagnoses = header.read_text().lower()
        group = next(name for name, words in DIAGNOSES.items() if words in diagnoses)
        records[group].add(header.stem)
        for lead in read_recording(header, ecg=["i", "ii", "v2", "v5"]).ecg:
            labels = predict(model, extract_beats(standard_ecg(lead), None)).annotations.labels
            counts[group] += np.bincount(labels, minlength=5)
    for group in DIAGNOSES:
        print(f"{group}: {len(records[group])} records, N S V F Q {counts[group]}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (validation, split, builtin, ludb)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=parts)
    given = parser.parse_args()
    with threadpool_limits(1):
        parts[given.part](given.data)

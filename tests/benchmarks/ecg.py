"""The figures of docs/beats.md, docs/waves.md and docs/segments.md, on one core.

    uv run --group peers python tests/benchmarks/ecg.py DATA PART

DATA holds the folders mitdb, ludb and slpdb-eeg, each with its sample sheet. `holter` needs Linux.
"""

import argparse
import csv
import multiprocessing
import re
import sys
import time
import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

sys.path.insert(0, str(Path(__file__).parents[1]))

import cohorts
from ecg_tasks.study import outcome_of
from physiohmm.evaluation.matching import detection_scores, match, within
from physiohmm.evaluation.splits import subject_folds
from physiohmm.io import archive
from physiohmm.io.physionet import import_wfdb
from physiohmm.io.recordings import read_recording, recording_start
from physiohmm.io.records import Example
from physiohmm.models.kinds import Discrete, Mixture
from physiohmm.signals.heartbeats import detect_beats
from physiohmm.signals.recording import Channel
from physiohmm.tasks.beats.annotations import read_beat_classes
from physiohmm.tasks.beats.task import BeatsTask
from physiohmm.tasks.segments.annotations import read_stretches
from physiohmm.tasks.segments.task import SegmentsTask
from physiohmm.tasks.waves.annotations import read_wave_boundaries
from physiohmm.tasks.waves.reference import boundaries
from physiohmm.tasks.waves.scoring.boundaries import BOUNDARIES, boundary_scores, tally
from physiohmm.tasks.waves.task import WavesTask

NEUROKIT_KEYS = [f"ECG_{wave}_{edge}" for wave in "PRT" for edge in ("Onsets", "Offsets")]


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


def metrics_of(task, design, model, examples):
    outcomes = [outcome_of(model, example, design.decoder) for example in examples]
    return task.metrics(outcomes, np.random.default_rng(0))


def resampled_to(recording, rate, gain):
    from scipy.signal import resample_poly

    (lead,) = recording.ecg
    samples = gain * resample_poly(lead.samples, rate, round(lead.rate), padtype="line")
    return replace(recording, ecg=(Channel(lead.name, samples, rate),))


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


def beats(data):
    task, folder = BeatsTask(), data / "mitdb"

    def examples(split, change=lambda recording: recording):
        for row in rows_of(folder, split):
            marks = read_beat_classes(folder / row["annotation"])
            recording = read_recording(folder / row["signal"], ecg=[row["ecg"]])
            recording = change(replace(recording, beats=marks.onsets[marks.labels >= 0]))
            yield Example(
                row["recording"], row["subject"], task.extract_features(recording)[0], marks
            )

    def report(name, metrics):
        print(name, f"kappa {metrics['kappa']:.3f}", metrics["confusion"])
        for label in "NSVF":
            own = {key: round(value or 0, 3) for key, value in metrics["ec57"][label].items()}
            print(
                f"  {label} F1 {metrics['f1'][label]:.3f}", metrics["intervals"]["f1"][label], own
            )
        for other, own in metrics["alternatives"].items():
            print(" ", other, own["f1"])

    train, test = list(examples("train")), list(examples("test"))
    for design in (Discrete(), Mixture(), task.recommended):
        start = time.process_time()
        model = fit(task, design, train)
        report(design.kind, metrics_of(task, design, model, test))
        print(f"  {time.process_time() - start:.0f} s", flush=True)
    changes = {
        "detected beats": lambda recording: replace(recording, beats=None),
        "128 Hz, gain -0.01": lambda recording: resampled_to(recording, 128, -0.01),
    }
    for name, change in changes.items():
        report(name, metrics_of(task, design, model, examples("test", change)))


def wave_examples(data, split, lead="ii", change=lambda recording: recording):
    folder = data / "ludb"
    for row in rows_of(folder, split):
        recording = change(read_recording(folder / row["signal"], ecg=[lead]))
        marks = read_wave_boundaries((folder / row["annotation"]).with_suffix(f".{lead}"))
        leads, _ = WavesTask().extract_features(recording)
        yield Example(row["recording"], row["subject"], leads, marks)


def report_waves(name, found, examples):
    """`found` holds each recording's six arrays of times. All from first to last mark counts."""
    cells = []
    for number, boundary in enumerate(BOUNDARIES):
        tallies = []
        for times, example in zip(found, examples, strict=True):
            span = boundaries(example.reference).ravel()[None, [0, -1]]
            tallies.append(tally(times[number], example.reference, span, boundary))
        own = boundary_scores(tallies)
        cells.append(f"{own['f1']:.3f}, {own['mean_ms']:+.1f} ± {own['sd_ms']:.1f}")
    print("|", " | ".join([name, *cells]), "|", flush=True)


def neurokit(data):
    """NeuroKit2's wave boundaries. A record on which it fails is left out, in its favour."""
    import neurokit2 as nk

    test = list(wave_examples(data, "test"))
    for method in ("dwt", "prominence"):
        found, done = [], []
        for row, example in zip(rows_of(data / "ludb", "test"), test, strict=True):
            (lead,) = read_recording(data / "ludb" / row["signal"], ecg=["ii"]).ecg
            rate = round(lead.rate)
            cleaned = nk.ecg_clean(lead.samples.astype(float) / 1e3, rate)
            with suppress(ValueError):
                marks = nk.ecg_delineate(cleaned, nk.ecg_peaks(cleaned, rate)[1], rate, method)[1]
                times = [np.array(marks[key], float) / rate for key in NEUROKIT_KEYS]
                found.append([own[np.isfinite(own)] for own in times])
                done.append(example)
        report_waves(f"NeuroKit2 {method}, {len(done)} records", found, done)


def waves(data, model_file):
    task = WavesTask()
    train, test = list(wave_examples(data, "train")), list(wave_examples(data, "test"))

    def report(name, examples):
        examples = list(examples)
        marks = [model.predict(own.features, design.decoder).annotations for own in examples]
        found = [[boundaries(m)[m.labels == w, s] for w, s in BOUNDARIES.values()] for m in marks]
        report_waves(name, found, examples)

    for design in (Mixture(), task.recommended):
        start = time.process_time()
        model = fit(task, design, train)
        report(f"{design.kind} ({time.process_time() - start:.0f} s)", test)
    if model_file:
        archive.save(model_file, model)
    for lead in ("i", "v2", "v5"):
        report(f"lead {lead}", wave_examples(data, "test", lead))
    slower = wave_examples(data, "test", change=lambda own: resampled_to(own, 128, 0.01))
    report("128 Hz, gain 0.01", slower)


def mark_a_day(folder, model_file):
    task, start = WavesTask(), time.process_time()
    with threadpool_limits(1):
        archive.save(
            folder / "leads",
            task.extract_features(read_recording(folder / "day.hea", ecg=["II"]))[0],
        )
        prediction = archive.load(model_file).predict(archive.load(folder / "leads"), "posterior")
        archive.save(folder / "prediction", prediction)
    seconds = time.process_time() - start
    peak = int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1])
    print(
        f"{len(prediction.annotations.labels)} waves in {seconds:.0f} s, "
        f"{86_400 / seconds:.0f} times real time, peak memory {peak / 1000:.0f} MB"
    )


def holter(data, model_file):
    """Read, measure, store and mark 24 hours at 360 Hz: one half-hour record over and over."""
    (lead,) = read_recording(data / "mitdb" / "101.hea", ecg=["MLII"]).ecg
    with TemporaryDirectory() as name:
        folder = Path(name)
        if not model_file:
            model_file, task = folder / "model", WavesTask()
            model = fit(task, task.recommended, list(wave_examples(data, "train")))
            archive.save(model_file, model)
        np.resize(lead.samples.astype("<i2"), 86_400 * 360).tofile(folder / "day.dat")
        (folder / "day.hea").write_text("day 1 360 31104000\nday.dat 16 1000/mV 16 0 0 0 0 II\n")
        job = multiprocessing.get_context("spawn").Process(
            None, mark_a_day, args=(folder, model_file)
        )
        job.start()
        job.join()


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
    parts = {part.__name__: part for part in (detection, beats, waves, neurokit, holter, segments)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--model", type=Path, help="`waves` saves its model here, for `holter`")
    given = parser.parse_args()
    extra = [given.model] if given.part in ("waves", "holter") else []
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        parts[given.part](given.data, *extra)

"""The parts on the ECG. Long ECGs are lead MLII of the MIT-BIH records, one after the other."""

import json
import sys
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from studies import HERE, job_usage, sheet_of, time_physiohmm, time_study
from timing import print_heading, print_row, time_call, time_command

from physiohmm.io.beats import read_beats
from physiohmm.io.recordings import list_channels, read_recording
from physiohmm.measures.heartbeats import Heartbeats
from physiohmm.measures.hrv import hrv
from physiohmm.signals.heartbeats import detect_beats
from physiohmm.signals.recording import Channel

RATE = 360
LENGTHS = {"10 s": 10, "5 min": 300, "30 min": 1800, "1 h": 3600, "10 h": 36_000, "24 h": 86_400}
NEUROKIT = f"""
import sys, time
import neurokit2, numpy
ecg = numpy.fromfile(sys.argv[1], "<i2") / 1000
start = time.perf_counter()
neurokit2.ecg_process(ecg, sampling_rate={RATE})
print(time.perf_counter() - start)
"""


@cache
def _all_records(data):
    headers = [h for h in sorted(data.glob("mitdb/*.hea")) if "MLII" in list_channels(h).names]
    return np.concatenate([read_recording(h, ecg="MLII").ecg[0].samples for h in headers])


def _ecg(setup, length):
    """(time,) microvolts at `RATE`."""
    return np.resize(_all_records(setup.data), LENGTHS[length] * RATE)


def _checkouts(setup):
    return list(filter(None, [HERE, setup.before]))


def _before(setup):
    return ["Before, s", "Times as fast"] if setup.before else []


def _beside(now, then=None):
    return [] if then is None else [then, then / now]


def detection(setup):
    """Finding beats, with the quality index. SleepECG gets the float64 that it works in."""
    from scipy.signal import resample_poly
    from sleepecg import detect_heartbeats

    lengths = ["10 s", "5 min", "30 min", "24 h"]
    print("Milliseconds, and how many times as fast as SleepECG.\n")
    print_heading("Hz", *lengths)
    for rate in (100, 128, 199.97, 250, RATE, 500, 1000):
        samples, cells = resample_poly(_ecg(setup, "24 h"), round(rate), RATE), []
        for length in lengths:
            lead = Channel("ECG", samples[: round(LENGTHS[length] * rate)], rate)
            theirs = partial(detect_heartbeats, lead.samples.astype(float), rate)
            ours, peer = (time_call(call, 0.5)[1] for call in (partial(detect_beats, lead), theirs))
            cells.append(f"{float(f'{1000 * ours:.3g}'):g}, {peer / ours:.2f}")
        print_row(f"{rate:g}", *cells)


def library(setup):
    """The built-in models, in processor time. The first two start from detected beats."""
    calls = {
        "Marking waves": ("waves", ["10 s", "30 min", "24 h"]),
        "Classifying beats": ("classes", ["10 s", "1 h", "10 h"]),
        "`analyze_ecg`": ("analysis", ["10 s", "1 h", "10 h"]),
    }
    print_heading("Work", "ECG", "Seconds", *_before(setup))
    for title, (name, lengths) in calls.items():
        files = [setup.scratch / f"{LENGTHS[length]}.npy" for length in lengths]
        for file, length in zip(files, lengths, strict=True):
            np.save(file, _ecg(setup, length))
        command = [sys.executable, Path(__file__).with_name("ecg_calls.py"), name, str(RATE)]
        runs = [time_command([*command, *files], checkout=tree) for tree in _checkouts(setup)]
        times = [json.loads(run.printed.splitlines()[-1]) for run in runs]
        for length, now, *then in zip(lengths, *times, strict=True):
            print_row(title, length, now, *_beside(now, *then))


def variability(setup):
    """HRV from beat times. Ours screens the intervals too, and adds the Poincaré plot's axes."""
    import neurokit2 as nk

    def by_neurokit(times):
        given = {"RRI": 1000 * np.diff(times), "RRI_Time": times[1:]}
        with warnings.catch_warnings(action="ignore"):
            return nk.hrv_time(given), nk.hrv_frequency(given)

    def ours(times):
        return hrv(Heartbeats(times, None, times[-1]))

    intervals = np.diff(read_beats(setup.data / "mitdb/100.atr"))
    day = np.cumsum(np.resize(intervals, 200_000))
    print_heading("Beats of", "Ours, ms", "NeuroKit2, ms", "Times as fast")
    for length in ("5 min", "1 h", "24 h"):
        times = day[day < LENGTHS[length]]
        now, peer = (time_call(partial(work, times), 1)[1] for work in (ours, by_neurokit))
        print_row(length, 1000 * now, 1000 * peer, peer / now)


def command(setup):
    """`physiohmm ecg` with its imports and all its files, beside NeuroKit2's call alone."""
    peer = ["NeuroKit2's `ecg_process`, s", "Times as fast"]
    print_heading("ECG", "Seconds", "CPU seconds", "MB", *_before(setup), *peer)
    for length in ("1 h", "24 h"):
        (folder := setup.scratch / str(LENGTHS[length])).mkdir()
        _ecg(setup, length).astype("<i2").tofile(folder / "ecg.dat")
        signal = "ecg.dat 16 1000/mV 16 0 0 0 0 MLII"
        (folder / "ecg.hea").write_text(f"ecg 1 {RATE} {LENGTHS[length] * RATE}\n{signal}\n")
        now, *then = (
            time_physiohmm(["ecg", "ecg.hea", "--out", f"out-{number}"], folder, checkout)
            for number, checkout in enumerate(_checkouts(setup))
        )
        cells = [now.seconds, now.cpu_seconds, round(now.megabytes)]
        cells += _beside(now.seconds, *(usage.seconds for usage in then))
        if length == "1 h":
            printed = time_command([sys.executable, "-c", NEUROKIT, "ecg.dat"], folder).printed
            print_row(length, *cells, *_beside(now.seconds, float(printed.splitlines()[-1])))
        else:
            print_row(length, *cells, None, None)


def _studies(setup, studies):
    """Each study's time, and that of its rule `decode`, which predicts."""
    before = [*_before(setup), "`decode` before, s"] if setup.before else []
    print_heading("Study", "Seconds", "`decode`, s", *before)
    for title, study in studies.items():
        cells = []
        for checkout in _checkouts(setup):
            usage, results = time_study(setup, study, checkout=checkout)
            jobs = job_usage(results)
            cells += _beside(cells[0], usage.seconds) if cells else [usage.seconds]
            cells.append(float(jobs.seconds[jobs.rule.str.startswith("decode")].sum()))
        print_row(title, *cells)


def _rows(setup, name):
    """A data set's sheet, with absolute paths."""
    rows = pd.read_csv(setup.data / name / "samples.tsv", sep="\t", dtype=str)
    files = rows.columns.intersection(["signal", "beats", "annotation"])
    rows[files] = rows[files].map((setup.data / name).joinpath)
    return rows


def demos(setup):
    tasks = ("beats", "waves", "events", "segments")
    _studies(setup, {f"`demo-{task}`": f"demo-{task}" for task in tasks})


def unlabelled(setup):
    """Studies that apply the built-in models."""
    rows = _rows(setup, "mitdb")[["recording", "subject", "signal", "ecg"]]
    tasks = {"beats": {}, "waves": {}, "events": {"events": ["AF"]}}
    studies = {
        f"`{task}`, {count} half hours": {"task": task} | more | sheet_of(setup, rows[:count])
        for task, more in tasks.items()
        for count in (4, 40)
    }
    _studies(setup, studies)


def training(setup):
    """Studies that train each task's default model."""
    studies = {
        "`beats`, MIT-BIH": ("mitdb", {"task": "beats"}),
        "`waves`, LUDB": ("ludb", {"task": "waves"}),
        "`events`, afdb, 2 folds": ("afdb", {"task": "events", "events": ["AF"], "folds": 2}),
        "`segments`, slpdb, 2 folds": ("slpdb-eeg", {"task": "segments", "folds": 2}),
    }
    for title, (name, settings) in studies.items():
        studies[title] = settings | sheet_of(setup, _rows(setup, name))
    _studies(setup, studies)


PARTS = {
    "detection": detection,
    "hrv": variability,
    "ecg-library": library,
    "ecg-command": command,
    "ecg-demos": demos,
    "ecg-unlabelled": unlabelled,
    "ecg-training": training,
}

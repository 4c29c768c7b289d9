"""The figures of docs/quality.md: simulated faults in real recordings, and the clean recordings.

uv run python tests/benchmarks/quality.py DATA
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1]))

from faults import FAULTS, ruined
from physiohmm.evaluation.matching import match, within
from physiohmm.io import archive
from physiohmm.io.recordings import list_channels, read_recording
from physiohmm.signals.ecg import RATE, standard_ecg
from physiohmm.signals.epochs import epoch_onsets
from physiohmm.signals.gain import find_gain_steps
from physiohmm.signals.heartbeats import beats_in
from physiohmm.signals.quality import usable_epochs, usable_spans
from physiohmm.tasks.beats.annotations import read_beat_classes
from physiohmm.tasks.sleep.features.bands import BANDS, band_features
from physiohmm.tasks.sleep.models import builtin


def sheet(folder):
    return pd.read_csv(folder / "samples.tsv", sep="\t", dtype=str)


def held_out(rows):
    """Every second subject, in order of name. The limits were chosen on the others."""
    return rows[rows.subject.isin(sorted(set(rows.subject))[1::2])]


def eeg_missing(channel):
    """By the second."""
    return np.repeat(band_features(channel, 30).missing, 30)


def ecg_missing(channel):
    return np.isnan(standard_ecg(channel)[RATE // 2 :: RATE])


def marked_shares(channels, missing, seconds, repeats):
    """By fault, the share of the ruined time that is marked. A fault starts at any second."""
    rng, shares = np.random.default_rng(0), {}
    for fault in FAULTS:
        marks = []
        for channel in channels * repeats:
            length = int(len(channel.samples) / channel.rate // 30 * 30)
            duration = rng.integers(*seconds, endpoint=True)
            start = rng.integers(length - duration)
            samples = ruined(channel.samples, channel.rate, fault, start, start + duration, rng)
            marks.append(missing(replace(channel, samples=samples))[start : start + duration])
        shares[fault] = np.concatenate(marks).mean()
    worst = min(shares, key=shares.get)
    return f"{np.mean(list(shares.values())):.1%}; least for {worst}, {shares[worst]:.1%}"


def eeg(data):
    def newly_marked(channels):
        marks = [
            band_features(c, 30).missing
            & usable_epochs(c, epoch_onsets(len(c.samples) / c.rate, 30), 30)
            for c in channels
        ]
        return np.concatenate(marks).mean()

    folder = data / "slpdb-eeg"
    rows = sheet(folder)
    leads = {
        r.recording: read_recording(folder / r.signal, eeg=[r.eeg]).eeg[0]
        for r in rows.itertuples()
    }
    excerpts = [leads[name] for name in held_out(rows).recording]
    (night,) = read_recording(data / "ucddb/ucddb018.edf", eeg=["EEG"]).eeg
    print(f"slpdb-eeg, clean: {newly_marked(leads.values()):.2%} marked beyond flat and clipped")
    print(f"ucddb, clean: {newly_marked([night]):.2%}")
    long = [c for c in excerpts if len(c.samples) > 400 * c.rate]
    for seconds in ((30, 30), (60, 60), (120, 300)):
        print(f"slpdb-eeg, {seconds} s:", marked_shares(long, eeg_missing, seconds, 1), flush=True)
    print("ucddb, 5 to 120 min:", marked_shares([night], eeg_missing, (300, 7200), 6), flush=True)

    model, rng = archive.load(builtin.PATH).predictor, np.random.default_rng(0)
    clean = model.predict(band_features(night, 30), "posterior").annotations.labels
    for factor in (0.1, 0.25, 0.5, 2, 4, 10):
        same = []
        for step in rng.integers(len(night.samples) // 6, 5 * len(night.samples) // 6, 8):
            samples = night.samples * np.where(np.arange(len(night.samples)) < step, 1, factor)
            features = band_features(replace(night, samples=samples), 30)
            same.append((model.predict(features, "posterior").annotations.labels == clean).mean())
        print(f"ucddb, gain times {factor}: {np.mean(same):.1%} the same, at least {min(same):.1%}")


def gain(data):
    folder, rng = data / "sleep-edf-features", np.random.default_rng(0)
    tables = [pd.read_parquet(folder / name) for name in held_out(sheet(folder)).features]
    nights = [
        table[[f"{lead}_log_{band}" for band in BANDS]].to_numpy(float) / 2
        for table in tables
        for lead in ("fpz_cz", "pz_oz")
    ]
    false_alarms = sum(bool(find_gain_steps(levels)) for levels in nights)
    print(f"Sleep-EDF, clean: a step in {false_alarms} of {len(nights)} channels")
    for factor in (0.25, 0.5, 2, 4):
        found = []
        for levels in nights:
            step = rng.integers(len(levels) // 6, 5 * len(levels) // 6)
            shift = np.log(factor) * (np.arange(len(levels)) >= step)
            found.append(any(abs(e - step) < 5 for e in find_gain_steps(levels + shift[:, None])))
        print(f"Sleep-EDF, gain times {factor}: {np.mean(found):.0%} found", flush=True)


def ecg(data):
    folder, leads = data / "mitdb", {}
    hits = beats = 0
    marked, flutter = [], []
    for header in sorted(folder.glob("*.hea")):
        names = list_channels(header).names
        (lead,) = read_recording(header, ecg=["MLII" if "MLII" in names else names[0]]).ecg
        leads[header.stem], signal = lead, standard_ecg(lead)
        marks = read_beat_classes(header.with_suffix(".atr"))
        truth = marks.onsets[marks.labels >= 0]
        hits, beats = hits + (match(beats_in(signal), truth) >= 0).sum(), beats + len(truth)
        sound = np.diff(usable_spans(lead, 2.0)).sum() / len(lead.samples)
        marked.append(np.isnan(signal).mean() - 1 + sound)
        spans = np.column_stack([marks.onsets, marks.onsets + marks.durations])[marks.labels < 0]
        flutter.append(np.isfinite(signal[within(np.arange(len(signal)) / RATE, spans)]))
    print(
        f"mitdb, clean: {np.mean(marked):.3%} marked beyond flat and clipped, at most "
        f"{max(marked):.2%} of a record; sensitivity {hits / beats:.2%}; "
        f"{np.concatenate(flutter).mean():.0%} of ventricular flutter kept"
    )
    rows = sheet(folder)
    tested = [leads[name] for name in rows[rows.split == "test"].recording]
    for seconds in ((10, 10), (30, 600)):
        print(
            f"mitdb DS2, {seconds} s:", marked_shares(tested, ecg_missing, seconds, 1), flush=True
        )


if __name__ == "__main__":
    for part in (eeg, gain, ecg):
        part(Path(sys.argv[1]))

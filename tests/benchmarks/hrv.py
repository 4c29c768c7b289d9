"""HRV beside NeuroKit2's, and its two screens against the experts' labels.

uv run --with neurokit2 python tests/benchmarks/hrv.py DATA neurokit
uv run python tests/benchmarks/hrv.py DATA screens
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from physiohmm.io.beats import read_beats
from physiohmm.io.physionet import read_marks
from physiohmm.measures.heart import heart_summary
from physiohmm.measures.heartbeats import Heartbeats
from physiohmm.measures.hrv import WINDOW, hrv, hrv_table
from physiohmm.measures.irregularity import irregular_spans
from physiohmm.tasks.beats.annotations import read_beat_classes

DATA = Path(sys.argv[1])
THEIRS = {"mean_nn": "MeanNN", "sdnn": "SDNN", "rmssd": "RMSSD", "pnn50": "pNN50"}
THEIRS |= {"sd1": "SD1", "sd2": "SD2", "lf": "LF", "hf": "HF", "lf_hf": "LFHF"}


def mitdb():
    for file in sorted(DATA.glob("mitdb/*.atr")):
        yield Heartbeats.of(read_beat_classes(file), np.empty((0, 2))), file


def unlabelled(pattern):
    for file in sorted(DATA.glob(pattern)):
        times = read_beats(file)
        yield Heartbeats(times, None, times[-1]), file.with_suffix(".atr")


def rhythm(file, name):
    """(spans, 2) where the experts marked that rhythm."""
    times, _, notes = read_marks(file) if file.exists() else ([], [], [])
    changes = [(t, note) for t, note in zip(times, notes, strict=True) if note.startswith("(")]
    ends = [*(t for t, _ in changes[1:]), np.inf]
    spans = [(t, end) for (t, note), end in zip(changes, ends, strict=False) if name in note]
    return np.reshape(spans, (-1, 2))


def neurokit():
    """Every five minutes of MIT-BIH that have a spectrum, from the same NN intervals."""
    import neurokit2 as nk
    from neurokit2.hrv.hrv_nonlinear import _hrv_nonlinear_poincare

    rows = []
    for beats, file in mitdb():
        for window in hrv_table(beats, rhythm(file, "(AF"))[1:].dropna().to_dict("records"):
            start, end = window["onset"], window["onset"] + WINDOW
            inside = (beats.times[:-1] >= start) & (beats.times[1:] <= end)
            kept = inside & beats.normal & ~beats.touches(rhythm(file, "(AF"))
            # Rounded, so that a difference of exactly 50 ms is the same for both.
            nn, ends = np.round(1000 * beats.rr[kept] * 2**20) / 2**20, beats.times[1:][kept]
            given = {"RRI": nn, "RRI_Time": ends}
            tables = nk.hrv_time(given), nk.hrv_frequency(given, normalize=False)
            theirs = pd.concat(tables, axis=1).iloc[0].rename(lambda name: name[4:]).to_dict()
            theirs |= _hrv_nonlinear_poincare(nn, ends, True, {})
            # With some lengths, the third of NeuroKit2's Welch segments is one sample too long.
            size = len(np.arange(ends[0], ends[-1] + 0.01, 0.01))
            kind = "two Welch segments" if size % 4 == 2 else "three Welch segments"
            rows.append(
                {"kind": kind if kept.sum() == inside.sum() else "intervals left out"}
                | {a: abs(window[a] - theirs[b]) / (theirs[b] or 1) for a, b in THEIRS.items()}
            )
    for kind, errors in pd.DataFrame(rows).groupby("kind"):
        print(f"{len(errors)} windows with {kind}. Relative differences:")
        print(errors[list(THEIRS)].quantile([0.5, 0.95, 1]).to_string(float_format="%.2g"))


def screens():
    sets = {"mitdb": mitdb(), "afdb": unlabelled("afdb/*.qrs")}
    sets |= {"slpdb": unlabelled("slpdb-beats/*.ecg"), "apnea-ecg": unlabelled("apnea-ecg/*.qrs")}
    for name, records in sets.items():
        rows = []
        for beats, file in records:
            screened, seconds = beats.touches(irregular_spans(beats)), beats.rr * beats.whole
            parts = beats.touches(rhythm(file, "(AFIB")), ~beats.touches(rhythm(file, "(AF"))
            rows.append([[seconds @ (part & screened), seconds @ part] for part in parts])
        left_out, total = np.moveaxis(rows, -1, 0)
        af, other = left_out.sum(axis=0) / total.sum(axis=0).clip(1)
        worst = (left_out / total.clip(1))[:, 1].max()
        print(f"{name}: left out {af:.1%} of AF, and {other:.1%} of the rest (at most {worst:.0%})")

    rows = []
    for beats, file in mitdb():
        if not len(rhythm(file, "(AF")):
            ours = heart_summary(Heartbeats(beats.times, None, beats.duration))["rmssd"]
            ectopic = np.mean(beats.labels != "N")
            rows.append({"few_ectopic": ectopic < 0.1, "ratio": ours / hrv(beats)["rmssd"]})
    print("RMSSD from times alone, over that from the experts' labels:")
    print(pd.DataFrame(rows).groupby("few_ectopic").ratio.describe().round(2))

    rng, rows = np.random.default_rng(0), []
    for beats, _ in mitdb():
        if beats.normal.mean() > 0.99:
            labels = np.where(rng.random(len(beats.times)) < 0.02, "V", beats.labels)
            thinned = hrv_table(Heartbeats(beats.times, labels, beats.duration))
            rows.append((thinned / hrv_table(beats))[["lf", "hf"]][1:].dropna())
    print("LF and HF with 2% of the beats taken for ectopic, over those with none:")
    print(pd.concat(rows).describe([0.05, 0.5, 0.95]).round(2))


{"neurokit": neurokit, "screens": screens}[sys.argv[2]]()

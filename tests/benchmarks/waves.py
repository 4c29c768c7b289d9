"""The figures of docs/waves.md, on one core.

    uv run --group peers python tests/benchmarks/waves.py DATA PART

DATA holds the folders ludb and mitdb. LUDB's odd records train, and its even ones test.
"""

import argparse
import warnings
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.signal import butter, resample_poly, sosfilt
from threadpoolctl import threadpool_limits

from physiohmm.errors import InputError
from physiohmm.io.physionet import import_wfdb
from physiohmm.io.recordings import read_recording
from physiohmm.io.records import Example
from physiohmm.models.kinds import Mixture
from physiohmm.pipeline.recipes.waves import LEADS, SETTINGS
from physiohmm.signals.recording import Channel
from physiohmm.tasks import training
from physiohmm.tasks.trained import TrainedModel
from physiohmm.tasks.waves.annotations import read_wave_boundaries
from physiohmm.tasks.waves.cycle import LABELS
from physiohmm.tasks.waves.reference import boundaries
from physiohmm.tasks.waves.scoring.boundaries import BOUNDARIES, boundary_scores, tally
from physiohmm.tasks.waves.task import WavesTask

TASK = WavesTask()
ODD, EVEN = range(1, 201, 2), range(2, 201, 2)
NEUROKIT_KEYS = [f"ECG_{wave}_{edge}" for wave in "PRT" for edge in ("Onsets", "Offsets")]
# Muscle, electrode motion and breathing: bands in Hz, and SDs as shares of the beats' height.
NOISES = {(5, 100): 0.03, (1, 8): 0.015, (0.1, 0.7): 0.1}


def resampled(lead, rate, gain=1.0):
    samples = gain * resample_poly(lead.samples, rate, round(lead.rate), padtype="line")
    return Channel(lead.name, samples, rate)


def noisy(lead, rng):
    samples = resampled(lead, 250).samples
    height, length = np.median(np.ptp(samples.reshape(-1, 500), axis=1)), len(samples)
    for band, share in NOISES.items():
        sections = butter(2, band, "bandpass", fs=250, output="sos")
        noise = sosfilt(sections, rng.standard_normal(2 * length))[length:]
        samples = samples + height * share * noise / noise.std()
    return Channel(lead.name, samples, 250)


def examples_of(data, records, lead, change=lambda channel: channel):
    """A lead that is refused as noise is left out, and named."""
    examples = []
    for record in records:
        recording = read_recording(data / f"ludb/{record}.hea", ecg=[lead])
        marks = read_wave_boundaries(data / f"ludb/{record}.{lead}")
        try:
            features, _ = TASK.extract_features(replace(recording, ecg=(change(*recording.ecg),)))
            examples.append(Example(f"{record}-{lead}", str(record), features, marks))
        except InputError as error:
            print(f"left out record {record}: {error}")
    return examples


def fit(settings, examples):
    return training.fit(TASK, settings, examples, training.Seeds()).with_decoder(settings.decoder)


def predict(model, features):
    return model.predictor.predict(features, model.settings.decoder).annotations


def report(name, found, examples):
    """`found` holds each recording's six arrays of times. All from first to last mark counts."""
    cells = []
    for number, boundary in enumerate(BOUNDARIES):
        tallies = []
        for times, example in zip(found, examples, strict=True):
            span = boundaries(example.reference).ravel()[None, [0, -1]]
            tallies.append(tally(times[number], example.reference, span, boundary))
        scores = boundary_scores(tallies)
        cells.append(f"{scores['f1']:.3f}, {scores['sd_ms']:.1f}")
    print("|", " | ".join([name, *cells]), "|", flush=True)


def report_model(name, model, examples):
    marks = [predict(model, example.features) for example in examples]
    found = [[boundaries(m)[m.labels == w, side] for w, side in BOUNDARIES.values()] for m in marks]
    report(name, found, examples)


def kinds(data):
    """Trained on lead ii alone."""
    train, test = examples_of(data, ODD, "ii"), examples_of(data, EVEN, "ii")
    for settings in (Mixture(), TASK.recommended):
        model = fit(settings, train)
        report_model(settings.kind, model, test)
    report_model("hybrid, tested on lead v2", model, examples_of(data, EVEN, "v2"))


def neurokit(data):
    """NeuroKit2's wave boundaries. A record on which it fails is left out, in its favour."""
    import neurokit2 as nk

    test = examples_of(data, EVEN, "ii")
    for method in ("dwt", "prominence"):
        found, done = [], []
        for example in test:
            (lead,) = read_recording(data / f"ludb/{example.subject}.hea", ecg=["ii"]).ecg
            rate = round(lead.rate)
            cleaned = nk.ecg_clean(lead.samples.astype(float) / 1e3, rate)
            with suppress(ValueError):
                marks = nk.ecg_delineate(cleaned, nk.ecg_peaks(cleaned, rate)[1], rate, method)[1]
                times = [np.array(marks[key], float) / rate for key in NEUROKIT_KEYS]
                found.append([edges[np.isfinite(edges)] for edges in times])
                done.append(example)
        report(f"NeuroKit2 {method}, {len(done)} records", found, done)


def leads(data):
    """The built-in model's recipe, trained on three leads and tested on the fourth."""
    train, rng = {lead: examples_of(data, ODD, lead) for lead in LEADS}, np.random.default_rng(0)
    changes = {
        "": lambda channel: channel,
        ", with noise": lambda channel: noisy(channel, rng),
        ", at 128 Hz and 1/100 of the gain": lambda channel: resampled(channel, 128, 0.01),
    }
    for tested in LEADS:
        others = [example for lead in LEADS if lead != tested for example in train[lead]]
        model = fit(SETTINGS, others)
        for name, change in changes.items():
            report_model(tested + name, model, examples_of(data, EVEN, tested, change))


def rhythms(data):
    """The share of MIT-BIH's beats before which the built-in model marks a P wave."""
    model, beats, with_p = TrainedModel.load(TASK.builtin_file), Counter(), Counter()
    for header in sorted((data / "mitdb").glob("*.hea")):
        record = str(header.with_suffix(""))
        if "MLII" not in import_wfdb().rdheader(record).sig_name:
            continue
        waves = predict(model, TASK.extract_features(read_recording(header, ecg=["MLII"]))[0])
        after_p = waves.onsets[1:][waves.labels[:-1] == LABELS.index("P")]
        marks, rhythm = import_wfdb().rdann(record, "atr"), ""
        for sample, symbol, note in zip(marks.sample, marks.symbol, marks.aux_note, strict=True):
            if symbol == "+":
                rhythm = note.strip("\0")
            elif symbol in "AV" or (symbol in "NLR" and rhythm in ("(N", "(B", "(T", "(AFIB")):
                group = symbol if symbol in "AV" else f"N in {rhythm}"
                beats[group] += 1
                with_p[group] += (abs(after_p - sample / marks.fs) < 0.15).any()
    for group, count in beats.items():
        print(f"{group}: {with_p[group] / count:.1%} of {count} beats")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (kinds, neurokit, leads, rhythms)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=parts)
    given = parser.parse_args()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        parts[given.part](given.data)

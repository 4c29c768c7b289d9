"""The parts on sleep: staging, studies, and what a large cohort or a long recording needs."""

import json
from itertools import product

import edfio
import numpy as np
import pandas as pd
import staging_speed
from studies import HERE, job_usage, multiplied, sheet_of, sleep_edf_rows, time_study, with_split
from timing import print_heading, print_row, time_call

import physiohmm
from physiohmm.datasets.synthetic_sleep import sample_stages
from physiohmm.datasets.synthetic_sleep_signals import Night, Sleeper

GRID = {"codewords": [16, 32, 64], "states": [1, 2], "quantizer": ["kmeans", "lvq"]}
RECORD_COUNT = slice(236, 244)  # in an EDF header


def compare(setup, studies):
    """Each study's time and its models' kappas, beside those of `setup.before`."""
    before = ["Before, s", "Kappa before", "Times as fast", "By CPU time"] if setup.before else []
    print_heading("Study", "Seconds", "Kappa", *before)
    for title, study in studies.items():
        cells, usages = [], []
        for checkout in filter(None, [HERE, setup.before]):
            usage, results = time_study(setup, study, checkout=checkout)
            scores = (json.loads(f.read_text()) for f in sorted(results.glob("*/metrics.json")))
            cells += [usage.seconds, ", ".join(f"{s['kappa']:.3f}" for s in scores if "kappa" in s)]
            usages.append(usage)
        if setup.before:
            now, then = usages
            cells += [then.seconds / now.seconds, then.cpu_seconds / now.cpu_seconds]
        print_row(title, *cells)


def demo(setup):
    compare(setup, {"The demo": "config"})


def study(setup):
    """The default sleep model."""
    rows = sleep_edf_rows(setup)
    studies = {
        "24 nights, 3 folds": sheet_of(setup, rows[:24]) | {"folds": 3},
        "153 nights, 2 folds": sheet_of(setup, rows) | {"folds": 2},
    }
    compare(setup, studies)


def ten_folds(setup):
    """The default sleep model, as in docs/results.md."""
    compare(setup, {"153 nights, 10 folds": sheet_of(setup, sleep_edf_rows(setup))})


def hypnograms(setup):
    rows, common = sleep_edf_rows(setup).drop(columns="features"), {"task": "hypnograms"}
    studies = {
        f"{count} hypnograms, 10 folds": common | sheet_of(setup, rows[:count])
        for count in (24, len(rows))
    }
    compare(setup, studies)


def sweep(setup):
    """Twelve `discrete` models on the demo's nights."""
    common = {"dataset": "synthetic-sleep", "folds": 3}

    def seconds(**settings):
        models = {"vq": {"kind": "discrete", **settings}}
        return time_study(setup, common | {"models": models})[0].seconds

    together = seconds(sweep=GRID)
    apart = sum(seconds(**dict(zip(GRID, row, strict=True))) for row in product(*GRID.values()))
    print_heading("One sweep, s", "12 studies, s", "Times as fast")
    print_row(together, apart, apart / together)


def fitting(setup):
    """Training and applying models in Python."""
    rows = sleep_edf_rows(setup)
    features = list(map(pd.read_parquet, rows.features))
    labels = list(map(physiohmm.read_hypnogram, rows.annotation, features, strict=True))
    print_heading("Model", "Fit to 15 nights, s", "To 150, s", "Ratio", "Apply to one, ms")
    models = {kind: physiohmm.SleepStager(kind) for kind in ("hybrid", "discrete", "mixture")}
    for kind, model in models.items():
        small, large = (
            time_call(lambda m=model, n=n: m.fit(features[:n], labels[:n], rows.subject[:n]))[1]
            for n in (15, 150)
        )
        applying = time_call(lambda m=model: m.predict(features[-1]))[1]
        print_row(f"`{kind}`", small, large, large / small, 1000 * applying)
    model = physiohmm.SleepSimulator()
    small, large = (time_call(lambda n=n: model.fit(labels[:n]))[1] for n in (15, 150))
    print_row("`SleepSimulator`", small, large, large / small, 1000 * time_call(model.simulate)[1])


def scale(setup):
    """Each rule on 153 nights and on 1,530. A fifth is tested, so each model is trained once."""
    rows, sizes = with_split(sleep_edf_rows(setup), 5), []
    for copies in (1, 10):
        settings = sheet_of(setup, multiplied(setup, rows, copies))
        settings["models"] = {kind: {"kind": kind} for kind in ("discrete", "hybrid")}
        dry, _ = time_study(setup, settings, "--dry-run")
        whole, results = time_study(setup, settings)
        table = job_usage(results).groupby("rule").agg({"seconds": "sum", "MB": "max"})
        table.loc["dry run"], table.loc["whole study"] = (dry.seconds, None), (whole.seconds, None)
        sizes.append(table)
    print_heading("Rule", "153 nights, s", "1,530, s", "Ratio", "153, MB", "1,530, MB")
    for rule, small, small_mb, large, large_mb in pd.concat(sizes, axis=1).itertuples():
        peaks = (None if pd.isna(peak) else round(peak) for peak in (small_mb, large_mb))
        print_row(rule, small, large, large / small, *peaks)


def long_recording(setup):
    """Reading and measuring 20 synthetic channels at 256 Hz. This needs 8 GB of disk space."""
    names, file = [f"E{number}" for number in range(20)], setup.scratch / "long.edf"
    settings = sheet_of(setup, pd.DataFrame({"recording": ["long"], "signal": file}))
    settings |= {"eeg": names[:16], "eog": names[16:18], "emg": names[18:]}
    settings |= {"models": {"free": {"kind": "discrete"}}}
    print_heading("Hours", "Rule", "Seconds", "MB")
    for hours in (7, 70):
        _write_hours(file, names, hours)
        _, results = time_study(setup, settings, "--until", "features")
        for rule, seconds, peak in job_usage(results).itertuples(index=False):
            print_row(hours, rule, seconds, round(peak))


def _write_hours(path, names, hours):
    """One hour, repeated, so that the whole is never in memory."""
    from scipy.signal import resample_poly

    rng = np.random.default_rng(0)
    night = Night(sample_stages(120, rng), Sleeper.draw(rng), rng)
    leads = resample_poly([*[night.eeg] * 16, *[night.eog] * 2, *[night.emg] * 2], 64, 25, axis=1)
    signals = [
        edfio.EdfSignal(samples, 256, label=name, physical_dimension="uV")
        for name, samples in zip(names, leads, strict=True)
    ]
    hour = edfio.Edf(signals)
    content, size = hour.to_bytes(), hour.bytes_in_header_record
    header = bytearray(content[:size])
    header[RECORD_COUNT] = f"{hours * hour.num_data_records:<8}".encode()
    with path.open("wb") as file:
        file.writelines([header, *[content[size:]] * hours])


PARTS = {
    "staging": staging_speed.staging,
    "fitting": fitting,
    "demo": demo,
    "study": study,
    "ten-folds": ten_folds,
    "hypnograms": hypnograms,
    "sweep": sweep,
    "scale": scale,
    "long-recording": long_recording,
}

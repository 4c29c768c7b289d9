"""Studies that measure the heart, and compare it between groups."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import physiohmm
from cohorts import run, write_study
from physiohmm.datasets.discovery import write_starter
from physiohmm.datasets.synthetic_ecg import write_record
from physiohmm.io.physionet import read_marks
from physiohmm.models.prediction import Outcome, Prediction
from physiohmm.signals.annotations import Annotations
from physiohmm.tasks.waves.cycle import LABELS
from physiohmm.tasks.waves.reference import WaveAnnotations
from physiohmm.tasks.waves.task import WavesTask
from reporting.reading import Page


def test_a_folder_of_ecgs_becomes_a_study_that_compares_beats(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for n in range(7):
        write_record(tmp_path, f"r{n}", seed=0, subject=n, seconds=40 + 20 * (n % 2))
    Path("r6.atr").unlink()
    assert "6 have beat annotations" in write_starter(Path(), Path())[1]
    sheet = pd.read_csv("samples.tsv", sep="\t").assign(arm=list("abababa"))
    sheet.to_csv("samples.tsv", sep="\t", index=False)
    study = Path("study.yaml")
    study.write_text(study.read_text().replace("# compare: {by: group}", "compare: arm"))

    folder = run(study, report=True)
    tables = physiohmm.load_results(folder).tables
    measures = tables["default/measures"].set_index(["source", "recording"])
    marks = [read_marks(Path(f"r{n}.atr")) for n in range(6)]
    burdens = [100 * np.mean(np.array(m.symbols) == "V") for m in marks]
    rates = [60 / np.diff(m.times).mean() for m in marks]
    np.testing.assert_allclose(measures.loc["reference"].V_burden, burdens)
    np.testing.assert_allclose(measures.loc["model"].mean_heart_rate[:6], rates, rtol=0.02)
    compared = tables["default/comparison"].query("source == 'reference'").set_index("measure")
    welch = stats.ttest_ind(rates[1::2], rates[::2], equal_var=False)
    assert compared.effect.mean_heart_rate == pytest.approx(np.mean(welch.confidence_interval()))
    assert not {"analysed_minutes", "beats", "nn_seconds"} & set(compared.index)
    text = Page(folder).text
    for words in ("Measures by arm", "V burden (%)", "The analysed time differs"):
        assert words in text
    assert "night" not in text


def test_intervals_of_a_partly_marked_reference():
    onsets = np.add.outer([1.0, 2, 4], [-0.2, 0, 0.2]).ravel()  # The beat at 3 s is unmarked.
    durations, labels = np.tile([0.1, 0.09, 0.2], 3), np.tile([0, 1, 2], 3)
    marked = np.ones((9, 2), bool)
    marked[2, 1] = False  # Only the peak of the first T wave.
    reference = WaveAnnotations(onsets, durations, labels, LABELS, (), marked)
    details = {"beats": np.arange(1.04, 5), "unusable": np.empty((0, 2))}
    nothing = Annotations(onsets[:0], durations[:0], labels[:0], LABELS)
    outcome = Outcome("r", "s", Prediction(nothing, np.empty((0, 3)), details=details), reference)
    summary = WavesTask().summary(outcome)
    assert summary["reference"] == pytest.approx(
        {"analysed_minutes": 1 / 60, "beats": 3, "beats_with_p": 3, "beats_with_t": 2}
        | {"rr_ms": 1000, "pr_ms": 200, "qrs_ms": 90, "qt_ms": 400}
        | {"qtc_bazett_ms": 400, "qtc_fridericia_ms": 400}
    )
    assert np.isnan(summary["model"]["qt_ms"])


def test_a_sleep_study_compares_hrv_by_stage(tmp_path):
    rows = []
    for n in range(6):
        # Intervals alternate, so that RMSSD is their difference: 10 ms awake, and more in sleep.
        step = 0.030 + 0.020 * (n % 2) + 0.001 * n
        rr = [0.745, 0.755] * 200 + [1 - step / 2, 1 + step / 2] * 150
        np.savetxt(tmp_path / f"beats{n}.txt", np.cumsum(rr) - 0.01)
        (tmp_path / f"stages{n}.txt").write_text("W\n" * 10 + "N2\n" * 10)
        files = {"beats": f"beats{n}.txt", "annotation": f"stages{n}.txt"}
        rows.append({"recording": f"n{n}", "subject": f"s{n}", "arm": "ab"[n % 2]} | files)
    model = {"kind": "discrete", "codewords": 4, "restarts": 1, "max_iterations": 1}
    folder = run(write_study(tmp_path, rows, compare="arm", models={"m": model}))
    tables = physiohmm.load_results(folder).tables
    measures = tables["m/measures"].set_index("source")
    np.testing.assert_allclose(measures.rmssd_N2.reference, [30, 51, 32, 53, 34, 55])
    np.testing.assert_allclose(measures.rmssd_W.reference, 10)
    assert measures.rmssd_REM.reference.isna().all()
    assert (measures.loc["model"].filter(like="nn_seconds").sum(axis=1) > 550).all()
    compared = tables["m/comparison"].query("source == 'reference'").set_index("measure")
    assert compared.effect.rmssd_N2 == pytest.approx(21)
    assert "nn_seconds_N2" not in compared.index

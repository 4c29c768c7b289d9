"""Heart rate, ectopy and HRV, against cases worked by hand and signals of known power."""

import numpy as np
import pytest

from physiohmm.io.stages import stage_set
from physiohmm.measures.heart import heart_summary, hrv_by_stage
from physiohmm.measures.heartbeats import Heartbeats, findings, rhythm_summary
from physiohmm.measures.hrv import MEASURES, hrv, hrv_table
from physiohmm.measures.night import Night
from physiohmm.measures.titles import is_amount, title


def beats_of(rr, labels=None, unusable=()):
    times = np.append(0, np.cumsum(rr))
    labels = None if labels is None else np.array(list(labels.ljust(len(times), "N")))
    return Heartbeats(times, labels, times[-1], np.reshape(unusable, (-1, 2)))


def modulated(seconds, waves, mean=0.8):
    """RR intervals with a sinusoid for each frequency in Hz and amplitude in seconds."""
    rr, time = [], 0.0
    while time < seconds:
        length = mean
        for _ in range(8):  # An interval is the sinusoids' value at its own end.
            length = mean + sum(
                a * np.sin(2 * np.pi * f * (time + length)) for f, a in waves.items()
            )
        rr.append(length)
        time += length
    return np.array(rr)


def fibrillation(count):
    return np.random.default_rng(0).lognormal(-0.35, 0.2, count)


def test_ectopy_pauses_and_heart_rate():
    rr = np.ones(119)
    rr[[20, 21]] = 2.5, 2.0
    beats = beats_of(rr, "NVVNSNSSSSNQVFV")
    summary = rhythm_summary(beats)
    assert summary == pytest.approx(
        {"analysed_minutes": 121.5 / 60, "beats": 120, "mean_heart_rate": 60 * 119 / 121.5}
        | {"min_heart_rate": 60 * 57 / 59.5, "max_heart_rate": 60}
        | {"pauses": 1, "longest_pause": 2.5, "gaps": 0, "paced_share": 100 / 120}
        | {"S_beats": 5, "S_burden": 500 / 120, "S_couplets": 0, "S_runs": 1}
        | {"V_beats": 4, "V_burden": 400 / 120, "V_couplets": 1, "V_runs": 0}
    )
    rows = [[1, 1, "V couplet", 2], [6, 3, "S run", 4], [20, 2.5, "pause", 0]]
    assert findings(beats).to_numpy().tolist() == rows
    assert "V_burden" not in rhythm_summary(beats_of(rr))


def test_nothing_reaches_across_unusable_signal_or_a_gap():
    rr = [1, 1, 1, 1, 1, 5, 1, 1, 1, 1, 60, 1]
    beats = beats_of(rr, "NVVVVNNNVVVV", [(2.2, 2.8), (6, 9), (11.5, 13.5)])
    assert findings(beats).to_numpy().tolist() == [[1, 1, "V couplet", 2], [3, 1, "V couplet", 2]]
    summary = rhythm_summary(beats)
    assert [summary[name] for name in ("V_beats", "pauses", "gaps")] == [6, 0, 1]
    assert summary["analysed_minutes"] == pytest.approx(6 / 60)
    # The rate steps from 60 to 75 behind the unusable second.
    stepped = hrv(beats_of([1.0] * 41 + [0.8] * 40, "", [(40.2, 40.8)]))
    assert (stepped["rmssd"], stepped["nn_intervals"]) == (0, 80)


@pytest.mark.parametrize("count", [0, 1, 5])
def test_too_little_is_unknown_and_not_zero(count):
    beats = Heartbeats(np.arange(float(count)), np.full(count, "V"), 400.0, np.array([[-1, 400]]))
    known = {name: value for name, value in heart_summary(beats).items() if not np.isnan(value)}
    assert all(is_amount(name, ()) and value == 0 for name, value in known.items())
    assert findings(beats).empty
    assert hrv_table(beats)[list(MEASURES)].isna().all(axis=None)


def test_hrv_by_hand():
    # Of the differences +50, +60, -60 and -50 ms, two exceed 50, and the last is missing once.
    measured = hrv(beats_of([0.80, 0.85, 0.91, 0.85] * 10, ""))
    squares = 19 * 50**2 + 20 * 60**2
    sums = np.array([1650] * 19 + [1760] * 20)
    expected = {
        "nn_intervals": 40,
        "nn_seconds": 34.1,
        "mean_nn": 852.5,
        "sdnn": np.sqrt(10 * (52.5**2 + 2 * 2.5**2 + 57.5**2) / 39),
        "rmssd": np.sqrt(squares / 39),
        "pnn50": 50,
        "sd1": np.sqrt((squares - 50**2 / 39) / 38 / 2),
        "sd2": np.sqrt(sums.var(ddof=1) / 2),
    }
    assert {name: measured[name] for name in expected} == pytest.approx(expected)
    assert np.isnan(measured["lf"])


@pytest.mark.parametrize("seconds", [125, 300, 1500])
def test_a_sinusoid_has_the_power_of_half_its_squared_amplitude(seconds):
    measured = hrv(beats_of(modulated(seconds, {0.1: 0.04, 0.25: 0.02, 0.01: 0.03})))
    powers = [measured[name] for name in ("lf", "hf", "lf_hf")]
    assert powers == pytest.approx([40**2 / 2, 20**2 / 2, 4], rel=0.03)


@pytest.mark.parametrize("labelled", [True, False])
def test_ectopic_missed_and_spare_beats_hardly_change_hrv(labelled):
    clean = beats_of(modulated(600, {0.1: 0.04, 0.25: 0.02}), "")
    times, labels = clean.times.copy(), clean.labels.copy()
    times[100] -= 0.25
    labels[100] = "V"
    times[300] = times[400] + 0.3
    spoilt = Heartbeats(np.sort(times), labels if labelled else None, clean.duration)
    # Without labels, the spare beat may be a premature one, which costs one interval more.
    assert (~spoilt.normal).sum() == 2 + 1 + (2 if labelled else 3)
    assert hrv(spoilt) == pytest.approx(hrv(clean), rel=0.04)


def test_deep_sinus_arrhythmia_is_kept():
    rr = modulated(600, {0.13: 0.27}, mean=1.0)
    summary = heart_summary(beats_of(rr))
    assert (summary["nn_intervals"], summary["irregular_share"]) == (len(rr), 0)


def test_fibrillation_does_not_pass_for_variability():
    sinus = modulated(600, {0.25: 0.02})
    paroxysmal = beats_of(np.concatenate([sinus, fibrillation(800), sinus]), "")
    summary = heart_summary(paroxysmal)
    assert hrv(paroxysmal)["rmssd"] > 100
    assert summary["rmssd"] == pytest.approx(hrv(beats_of(sinus))["rmssd"], rel=0.02)
    assert summary["irregular_share"] == pytest.approx(32, abs=5)
    assert np.isnan(heart_summary(beats_of(fibrillation(800)))["rmssd"])


def test_the_table_has_the_whole_and_each_five_minutes():
    table = hrv_table(beats_of([1.0] * 300 + [0.75] * 400 + [1.0] * 100), np.array([[610, 700]]))
    assert table[["onset", "duration", "nn_intervals"]].to_numpy().tolist() == [
        [0, 700, 710],
        [0, 300, 300],
        [300, 300, 400],
        [600, 100, 10],
    ]
    np.testing.assert_allclose(table.mean_nn, [610_000 / 710, 1000, 750, np.nan])


def test_spectra_by_stage_need_unbroken_stretches():
    stages = stage_set("wake-sleep")
    path = np.array([[0, 0, 1, 1] * 5 + [1] * 10])
    measured = hrv_by_stage(beats_of(modulated(900, {0.25: 0.02})), Night(stages, 0, 30, path))
    wake, sleep = stages.names
    assert measured[f"nn_seconds_{wake}"] == pytest.approx(300, abs=8)
    assert np.isnan(measured[f"hf_{wake}"])
    assert measured[f"spectral_seconds_{sleep}"] == pytest.approx(360, abs=3)
    assert measured[f"hf_{sleep}"] == pytest.approx(200, rel=0.03)


@pytest.mark.parametrize(
    ("measure", "expected"),
    [
        ("lf_hf_N2", "LF/HF in N2"),
        ("hf", "HF power (ms²)"),
        ("AFIB_burden", "AFIB burden (%)"),
        ("mixed_apnea_longest_minutes", "Longest episode of mixed_apnea (min)"),
        ("percent_minutes", "Time in percent (min)"),
    ],
)
def test_titles(measure, expected):
    assert title(measure, ["W", "N2"]) == expected

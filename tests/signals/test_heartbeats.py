import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import find_peaks

from physiohmm.errors import InputError
from physiohmm.signals.heartbeats import detect_beats, normal_intervals
from physiohmm.signals.qrs import _highest_apart
from physiohmm.signals.quality import usable_spans
from physiohmm.signals.recording import Channel

BEATS = np.cumsum(0.9 + 0.05 * np.sin(np.arange(66))) - 0.4


def ecg(rate, noise=0.01):
    lags = np.arange(60 * rate)[:, None] / rate - BEATS
    waves = np.exp(-0.5 * (lags / 0.015) ** 2) + 0.2 * np.exp(-0.5 * ((lags - 0.25) / 0.05) ** 2)
    samples = waves.sum(axis=1) + np.random.default_rng(0).normal(0, noise, 60 * rate)
    return samples.round(3)


@pytest.mark.parametrize("rate", [100, 256])
@pytest.mark.parametrize("gain", [1e-6, -1, 1e6])
@pytest.mark.parametrize("noise", [0, 0.01])
def test_beats_are_found_within_two_milliseconds_at_any_gain(rate, gain, noise):
    found = detect_beats(Channel("II", gain * (ecg(rate, noise) + 3), rate))
    assert found == pytest.approx(BEATS, abs=0.002)


@pytest.mark.parametrize(
    ("start", "stop", "fault"),
    [
        (20.5, 20.51, lambda x: np.nan),
        (20.5, 31.5, lambda x: np.nan),
        (20.5, 31.5, lambda x: 0),
        (20.5, 31.5, lambda x: 5),
        (20.2, 23.8, lambda x: 5),
        (20.2, 23.8, lambda x: 0),
        (21.7, 30.3, lambda x: 2),
        (21.7, 30.3, lambda x: np.clip(50 * np.sin(np.arange(len(x)) / 9), -2, 2)),
    ],
)
def test_no_beat_lies_in_a_fault_and_no_interval_spans_it(start, stop, fault):
    samples, spoilt = ecg(100), slice(round(start * 100), round(stop * 100))
    samples[spoilt] = fault(samples[spoilt])
    found = detect_beats(Channel("II", samples, 100))
    assert not ((found >= start) & (found <= stop)).any()
    misses = np.abs(found[:, None] - BEATS)
    assert misses.min(axis=1).max() < 0.002
    assert misses.min(axis=0)[np.abs(BEATS - BEATS.clip(start, stop)) > 4.5].max() < 0.002
    intervals = normal_intervals(found)
    assert np.isnan(intervals.lengths[np.searchsorted(intervals.ends, stop)])


@pytest.mark.parametrize("samples", [np.zeros(6000), np.full(6000, np.nan), np.empty(0)])
def test_a_dead_channel_has_no_beats(samples):
    assert len(detect_beats(Channel("II", samples, 100))) == 0


def test_a_slow_channel_is_refused():
    with pytest.raises(InputError, match="'Pulse' is sampled at 1 Hz"):
        detect_beats(Channel("Pulse", np.arange(60.0), 1))


def test_intervals_by_hand():
    # A double mark at 2.1, a premature beat at 5.6, a missed beat at 11, a gap after 15.
    beats = np.array([0, 1, 2, 2.1, 3, 4, 5, 5.6, 7, 8, 9, 10, 12, 13, 14, 15, 60, 61.1, 62.1, 63])
    gone = np.nan
    expected = [1, 1, 1, 1, 1, gone, gone, 1, 1, 1, gone, 1, 1, 1, gone, 1.1, 1, 0.9]
    np.testing.assert_allclose(normal_intervals(beats).lengths, expected)


@given(st.lists(st.floats(0, 30), max_size=40))
def test_normal_intervals_are_physiological_whatever_the_marks(marks):
    lengths = normal_intervals(np.array(marks)).lengths
    assert (np.isnan(lengths) | ((lengths >= 0.3) & (lengths <= 2))).all()


@pytest.mark.filterwarnings("ignore:The inplace keyword")  # wfdb's use of pandas, on import
def test_beats_of_a_real_ecg_match_the_reference(real_data):
    import wfdb

    record = str(real_data / "mitdb" / "101")
    marks = wfdb.rdann(record, "atr")
    reference = marks.sample[np.isin(marks.symbol, list("NAQ"))] / 360
    samples = wfdb.rdrecord(record).p_signal[:, 0]
    found = detect_beats(Channel("MLII", samples, 360))
    matched = np.abs(found[:, None] - reference) < 0.05
    assert matched.any(axis=0).mean() > 0.99
    assert matched.any(axis=1).mean() > 0.99


def test_coarse_steps_give_the_same_times_at_any_gain():
    samples = (ecg(500, 0.05) * 20).round()
    found = detect_beats(Channel("II", samples, 500))
    assert detect_beats(Channel("II", -0.0013 * samples, 500)) == pytest.approx(found, abs=1e-6)


def test_a_beat_of_a_sixth_of_the_height_is_found_in_its_gap():
    samples = ecg(250, noise=0)
    weak = slice(round((BEATS[30] - 0.3) * 250), round((BEATS[30] + 0.45) * 250))
    samples[weak] /= 6
    assert detect_beats(Channel("II", samples, 250)) == pytest.approx(BEATS, abs=0.004)


def test_a_sudden_change_of_gain_loses_no_beat():
    samples = ecg(250)
    samples[round((BEATS[30] + 0.5) * 250) :] /= 4
    assert detect_beats(Channel("II", samples, 250)) == pytest.approx(BEATS, abs=0.004)


def test_blocks_lose_and_double_no_beat(monkeypatch):
    monkeypatch.setattr("physiohmm.signals.heartbeats._BLOCK", round(BEATS[10] * 250))
    assert detect_beats(Channel("II", ecg(250), 250)) == pytest.approx(BEATS, abs=0.002)


def test_close_peaks_are_thinned_as_scipy_thins_them():
    values = np.random.default_rng(0).normal(size=5000)
    peaks, _ = find_peaks(values)
    kept = peaks[_highest_apart(peaks, values[peaks], 20)]
    assert kept.tolist() == find_peaks(values, distance=20)[0].tolist()


@pytest.mark.parametrize("start", range(1020, 1045, 4))
def test_a_value_must_be_stuck_for_long_enough_wherever_it_starts(start):
    samples = np.random.default_rng(0).normal(size=3050)
    samples[start : start + 150] = 0
    assert usable_spans(Channel("x", samples, 100), 2.0).tolist() == [[0, 3050]]
    samples[start + 150] = 0
    assert usable_spans(Channel("x", samples, 100), 2.0).tolist() == [[0, 800], [1400, 3050]]

import subprocess
import sys

import mne
import numpy as np
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st

from physiohmm.errors import InputError
from physiohmm.signals.recording import Channel, Recording
from physiohmm.signals.screening import Screened
from physiohmm.tasks.sleep.features import bands, extract
from physiohmm.tasks.sleep.features.bands import band_features
from physiohmm.tasks.sleep.features.extract import extract_features


@pytest.fixture(autouse=True)
def unscreened(monkeypatch):
    """These tests measure noise and tones, which screening would rightly blank."""
    for module in (bands, extract):
        monkeypatch.setattr(module, "screen", lambda channel, *_: Screened(channel, (), {}))


def tones(rate, seconds=120):
    """One and the same signal, with a falling spectrum up to 45 Hz, at any rate."""
    rng = np.random.default_rng(0)
    frequencies, phases = rng.uniform(0.3, 45, 200), rng.uniform(0, 7, 200)
    time = np.arange(round(seconds * rate)) / rate
    return np.sin(2 * np.pi * np.outer(time, frequencies) + phases) @ (20 / frequencies)


def noise(seconds, rate=100):
    return np.random.default_rng(0).normal(size=round(seconds * rate))


def table_of(samples, rate=100, epoch=30, roles=("eeg", "eog", "emg")):
    channels = dict.fromkeys(roles, (Channel("lead", samples, rate),))
    return extract_features(Recording(len(samples) / rate, **channels), epoch)


def columns_of(*args, **kwargs):
    table = table_of(*args, **kwargs)
    return dict(zip(table.names, table.values.T, strict=True))


@pytest.mark.parametrize("rate", [100, 256])
def test_bands_equal_the_recipe_done_with_mne_and_scipy(rate):
    samples = np.cumsum(noise(1200, rate))  # three blocks, with drift for the filter to remove
    filtered = mne.filter.filter_data(samples, rate, 0.5, 30, verbose=False).reshape(40, -1)
    hertz, density = scipy.signal.welch(filtered, rate, "hamming", 4 * rate, average="median")
    edges = [(0.5, 4), (4, 8), (8, 12), (12, 16), (16, 30)]
    masks = [(hertz >= low) & (hertz <= high) for low, high in edges]
    powers = np.column_stack([np.trapezoid(density[:, band], hertz[band]) for band in masks])

    # The two ends are left out: MNE pads them in another way.
    values, powers = band_features(Channel("C3", samples, rate), 30).values[1:-1], powers[1:-1]
    np.testing.assert_allclose(values[:, :5], np.log(powers), atol=0.01)
    np.testing.assert_allclose(values[:, 5:], powers / powers.sum(1)[:, None], rtol=0.01)


@pytest.mark.parametrize("rate", [64, 100, 250, 512, 992.06])
@pytest.mark.parametrize(
    ("band", "hertz"), [("delta", 2), ("theta", 6), ("alpha", 10), ("sigma", 14), ("beta", 22)]
)
def test_a_sine_puts_half_its_squared_amplitude_in_its_band(rate, band, hertz):
    sine = 10 * np.sin(2 * np.pi * hertz * np.arange(round(21 * rate)) / rate)
    columns = columns_of(sine, rate, epoch=4, roles=["eeg"])
    assert np.exp(columns[f"eeg1_log_{band}"][1:-1]) == pytest.approx([50] * 3, rel=0.02)
    assert columns[f"eeg1_share_{band}"][1:-1].min() > 0.99


def test_band_features_are_the_first_ten_columns():
    samples = noise(120)
    samples[4000] = np.nan
    quick, full = band_features(Channel("C3", samples, 100, False), 30), table_of(samples)
    assert quick.names == full.names[:10]
    assert quick.uncalibrated == ("C3",)
    np.testing.assert_array_equal(quick.values, full.values[:, :10])


def test_features_need_no_heavy_import():
    code = (
        "import sys, physiohmm.tasks.sleep.features.extract;"
        "print({'scipy', 'sleepecg', 'mne', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@given(st.floats(-8, 8), st.sampled_from([-1, 1]), st.sampled_from([4, 30]))
def test_gain_shifts_the_logs_and_changes_nothing_else(exponent, sign, epoch):
    samples = noise(90)
    plain = columns_of(samples, epoch=epoch)
    scaled = columns_of(sign * np.exp(exponent) * samples, epoch=epoch)
    for name, values in plain.items():
        powers = (1, 2) if "_log_" in name else (0,)
        shift = scaled[name] - values
        assert any(np.allclose(shift, power * exponent, atol=1e-7) for power in powers), name


@pytest.mark.parametrize("rate", [128, 200, 512])
def test_features_agree_between_rates(rate):
    slow, fast = table_of(tones(100)), table_of(tones(rate), rate)
    np.testing.assert_allclose(fast.values[1:-1], slow.values[1:-1], atol=0.01)


def test_bands_above_nyquist_are_missing():
    columns = columns_of(noise(60, 32), 32)
    for name in ["eeg1_log_sigma", "eog1_log_alpha", "emg1_log_tone"]:
        assert np.isfinite(columns[name]).all()
    for name in ["eeg1_log_beta", "eeg1_share_delta", "eeg1_mobility", "eeg1_log_gamma"]:
        assert np.isnan(columns[name]).all()


def test_an_envelope_at_one_hertz_gives_the_tone():
    envelope = np.repeat([3.0, 0.2, 1.0], 30) * (1 + 0.05 * noise(90, 1))
    tone = columns_of(envelope, 1)["emg1_log_tone"]
    assert np.exp(tone) == pytest.approx([3, 0.2, 1], rel=0.05)


def test_no_filter_reaches_across_a_gap():
    samples = noise(150)
    samples[6000:6010] = np.nan
    changed = samples.copy()
    changed[6010:] += 1000
    table = table_of(changed)
    assert table.missing.tolist() == [False, False, True, False, False]
    np.testing.assert_array_equal(table.values[:2], table_of(samples[:6000]).values)
    np.testing.assert_allclose(table.values[3:], table_of(samples[9000:]).values, atol=1e-8)


def test_position_in_the_night_changes_nothing():
    values = table_of(np.tile(noise(30), 40)).values[1:-1]
    np.testing.assert_allclose(values, np.tile(values[0], (38, 1)), atol=1e-6)


def test_channels_are_named_by_position_and_fail_alone():
    good, dead = Channel("C3", noise(60), 100), Channel("O1", np.zeros(15360), 256, False)
    table = extract_features(Recording(60, eeg=(good, dead)), 30)
    alone = table_of(good.samples, roles=["eeg"])
    assert table.names == alone.names + tuple(name.replace("1", "2") for name in alone.names)
    assert table.uncalibrated == ("O1",)
    first, second = np.hsplit(table.values, 2)
    np.testing.assert_array_equal(first, alone.values)
    assert np.isnan(second).all()


@pytest.mark.parametrize(
    ("name", "hertz", "size"),
    [("eeg1_spindle_peak", 13, 3), ("eeg1_slow_wave_peak", 1, 5), ("eog1_speed_peak", 2, 5)],
)
def test_a_brief_event_raises_its_measure(name, hertz, size):
    samples = noise(150)
    samples[7000:7150] += size * np.hanning(150) * np.sin(2 * np.pi * hertz * np.arange(150) / 100)
    values = columns_of(samples)[name]
    assert values[2] > np.delete(values, 2).max() + 0.5


@given(st.floats(0.01, 100), st.sampled_from([0.5, 1, 10, 50, 100, 173.61]), st.floats(0, 8))
def test_any_epoch_length_and_rate_give_a_row_for_each_whole_epoch(epoch, rate, epochs):
    samples = noise(epoch * epochs, rate)
    table = table_of(samples, rate, epoch)
    assert table.values.shape == (int(len(samples) / rate / epoch + 1e-6), len(table.names))
    assert not np.isinf(table.values).any()


def test_a_recording_without_channels_is_refused():
    with pytest.raises(InputError, match="need an EEG"):
        extract_features(Recording(60), 30)

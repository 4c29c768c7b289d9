import edfio
import numpy as np
import pytest

from physiohmm.datasets.synthetic_sleep import sample_stages, write_night
from physiohmm.signals.recording import Channel, Recording
from physiohmm.tasks.sleep.features.extract import extract_features


def write(folder, **changes):
    paths = folder / "night.edf", folder / "hypnogram.edf"
    write_night(*paths, **({"seed": 0, "subject": 1, "night": 1, "hours": 0.25} | changes))
    return paths


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    return [edfio.read_edf(path) for path in write(tmp_path_factory.mktemp("night"), hours=3)]


def test_files_have_the_promised_channels_and_say_that_they_are_synthetic(night):
    signal, hypnogram = night
    assert signal.labels == ("EEG C4-M1", "EOG E1-M2", "EMG chin", "ECG II")
    assert signal.duration == sum(bout.duration for bout in hypnogram.annotations) == 3 * 3600
    assert all("synthetic" in edf.local_recording_identification for edf in night)


def test_bytes_depend_on_seed_subject_and_night_alone(tmp_path):
    def content(**changes):
        return [path.read_bytes() for path in write(tmp_path, **changes)]

    first = content()
    assert content() == first
    for name in ("seed", "subject", "night"):
        assert content(**{name: 2})[0][2000:] != first[0][2000:]


def test_three_hours_nearly_always_hold_every_stage():
    counts = [len(set(sample_stages(360, np.random.default_rng(seed)))) for seed in range(100)]
    assert counts.count(6) >= 95


def test_stages_show_their_textbook_signs(night):
    signal, hypnogram = night
    channels = [(Channel(s.label, s.data, s.sampling_frequency),) for s in signal.signals]
    table = extract_features(Recording(signal.duration, *channels), 30)
    bouts = hypnogram.annotations
    stages = np.repeat([bout.text[-1] for bout in bouts], [int(b.duration / 30) for b in bouts])

    def ranking(name):
        column = table.values[:, table.names.index(name)]
        return "".join(sorted("W1234R", key=lambda stage: np.nanmedian(column[stages == stage])))

    assert ranking("eeg1_log_delta").endswith("234")
    assert ranking("eeg1_share_alpha").endswith("W")
    assert ranking("eeg1_spindle_peak")[-1] in "23"
    assert set(ranking("eog1_speed_peak")[-2:]) == set("WR")
    assert ranking("emg1_log_tone")[::5] == "RW"
    assert ranking("heart_interval_30s").startswith("W")

    eeg_lost = np.isnan(table.values[:, 0])
    assert 0 < table.missing.sum() < eeg_lost.sum() < 10  # unplugged, and then the EEG clipped

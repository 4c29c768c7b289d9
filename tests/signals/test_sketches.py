import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohorts import night
from faults import FAULTS
from physiohmm.io.beats import read_beats
from physiohmm.io.features import read_features
from physiohmm.io.recordings import read_recording
from physiohmm.io.samples import read_samples
from physiohmm.signals import sketches
from physiohmm.signals.recording import Channel

# Each pair has the same RR intervals.
APNEA_COPIES = [{"c05", "c06"}, {"x22", "x35"}, {"x33", "x34"}]


def signal(seed):
    return FAULTS["pink"](200_000, 100, np.random.default_rng(seed))


def beats(seed):
    return np.cumsum(np.random.default_rng(seed).normal(0.9, 0.05, 25_000))


KINDS = {
    "signal": (signal, lambda x: sketches.signal_sketch(Channel("x", x, 100)), 4),
    "table": (lambda seed: night(seed, 900)[0], sketches.table_sketch, 1),
    "beats": (beats, sketches.beats_sketch, 2),
    "hypnogram": (lambda seed: night(seed, 2000)[1], sketches.hypnogram_sketch, 0),
}


@pytest.mark.parametrize("kind", KINDS)
@given(st.integers(0, 1000), st.floats(0, 0.6))
def test_a_cropped_and_rounded_copy_is_known_and_a_stranger_is_not(kind, seed, start):
    make, sketch, decimals = KINDS[kind]
    whole = make(seed)
    copy = whole[int(start * len(whole)) :][: int(0.4 * len(whole))].round(decimals)
    found = {"whole": sketch(whole), "other": sketch(make(seed + 1)), "copy": sketch(copy)}
    assert sketches.overlapping(found) == [{"whole", "copy"}]


def test_periodic_and_flat_signals_are_no_copies_of_each_other():
    times = np.arange(100_000)
    for samples in (np.sin(times / 7.3), np.zeros(100_000), np.full(100_000, np.nan)):
        sketch = sketches.signal_sketch(Channel("x", samples, 100))
        assert sketches.overlapping({"first": sketch, "second": sketch}) == []


def test_an_inverted_copy_is_known():
    first, second = (
        sketches.signal_sketch(Channel("x", gain * signal(0), 100)) for gain in (1, -2)
    )
    assert first.tolist() == second.tolist() != []


@pytest.mark.parametrize(
    ("data", "copies"),
    [("sleep-edf-features", []), ("mitdb", []), ("apnea-ecg", APNEA_COPIES), ("afdb", [])],
)
def test_real_cohorts_hold_only_their_known_copies(real_data, data, copies):
    def sketch(row):
        if row.features:
            return sketches.table_sketch(read_features(row.features, 30)[0].values)
        parts = [sketches.beats_sketch(read_beats(row.beats))]
        leads = (
            read_recording(row.signal, ecg=row.channels.get("ecg", ())).ecg if row.signal else ()
        )
        return sketches.joined([*parts, *map(sketches.signal_sketch, leads)])

    rows = read_samples(real_data / data / "samples.tsv")
    assert sketches.overlapping({row.recording: sketch(row) for row in rows}) == copies

import datetime

import mne
import numpy as np
import pandas as pd
import pytest

from physiohmm.io.exports import write_edf_hypnogram, write_table
from physiohmm.io.hypnograms import read_hypnogram
from physiohmm.io.stages import stage_set
from physiohmm.signals.clock import ClockTime


def test_table_bytes(tmp_path):
    numbers = np.array([30.0, -0.1 - 0.2, np.nan, 604_800.004])
    write_table(
        tmp_path / "t.tsv", pd.DataFrame({"name": ["001", "NA", "=1+1", None], "@x": numbers})
    )
    expected = "name\t'@x\n001\t30\nNA\t-0.3\n'=1+1\tn/a\nn/a\t604800.004\n"
    assert (tmp_path / "t.tsv").read_bytes() == expected.encode()


@pytest.mark.parametrize("spec", ["aasm", "rk", "wake-rem-light-deep", ["wäch", "=x"]])
def test_hypnograms_read_back(tmp_path, spec):
    stages = stage_set(spec)
    onsets = 60 + 30.0 * np.arange(len(stages.names))
    start = ClockTime(86_000.5, datetime.date(2020, 3, 4))
    write_edf_hypnogram(tmp_path / "h.edf", onsets, 30, stages.names, start)
    columns = {"onset": onsets, "duration": [30] * len(onsets), "label": stages.names}
    write_table(tmp_path / "h.tsv", pd.DataFrame(columns))
    for name in ("h.edf", "h.tsv"):
        read = read_hypnogram(tmp_path / name, stages, epoch=30, onsets=onsets, start=start)
        assert (list(read.labels), read.notes) == (list(range(len(onsets))), ())
    annotations = mne.read_annotations(tmp_path / "h.edf")
    np.testing.assert_allclose(annotations.onset, onsets)
    assert [stages.index(text) for text in annotations.description] == list(range(len(onsets)))
    assert b"2020" not in (tmp_path / "h.edf").read_bytes()

from dataclasses import replace

import numpy as np
import pytest

from physiohmm.datasets.synthetic_ecg import write_record
from physiohmm.io.recordings import read_recording


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """Three synthetic subjects, named 0 to 2."""
    folder = tmp_path_factory.mktemp("ecg")
    for subject in range(3):
        write_record(folder, str(subject), seed=0, subject=subject, seconds=80)
    return folder


@pytest.fixture(scope="session")
def recordings(folder):
    return [read_recording(folder / f"{subject}.hea", ecg=["II"]) for subject in range(3)]


@pytest.fixture(scope="session")
def changed(recordings):
    """The last recording with other samples, or with a fault from 30 to 40 s."""

    def change(samples=None, rate=250, fault=None):
        (lead,) = recordings[-1].ecg
        samples = lead.samples.copy() if samples is None else samples
        if fault is not None:
            samples[30 * rate : 40 * rate] = fault
        return replace(recordings[-1], ecg=(replace(lead, samples=np.asarray(samples), rate=rate),))

    return change

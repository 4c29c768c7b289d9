"""Staging the UCDDB night beside YASA: a tenth of it, the whole, and ten of it in a row."""

import sys
import warnings
from tempfile import mkdtemp

import edfio
import numpy as np
from studies import HERE, time_physiohmm
from timing import print_heading, print_row, time_call, time_command

import physiohmm

# The file has no unit, and YASA needs microvolts, so it is given a usual spread of 25.
YASA = """
import mne, yasa
raw = mne.io.read_raw_edf(file, preload=True, verbose="error")
raw.apply_function(lambda samples: samples * 25e-6 / samples.std())
yasa.SleepStaging(raw, eeg_name="EEG").predict().hypno.to_csv(out)
"""


def staging(setup):
    files, out = dict(_recordings(setup)), str(setup.scratch / "yasa.csv")
    before = ["Before, s"] if setup.before else []
    print_heading("Hours", "YASA script, s", "`physiohmm stage`, s", *before, "Times YASA's speed")
    for hours, file in files.items():
        script = [sys.executable, "-c", f"file, out = {file!r}, {out!r}{YASA}"]
        rounds = [
            [time_command(script).seconds]
            + [_command(setup, file, code) for code in filter(None, [HERE, setup.before])]
            for _ in range(5 if hours < 24 else 2)
        ]
        seconds = np.median(rounds, axis=0)
        print_row(hours, *seconds, seconds[0] / seconds[1])
    print()
    print_heading("Hours", "YASA, s", "`stage`, s", "Times YASA's speed", "`sleep_features`, s")
    for hours, file in files.items():
        calls = (
            lambda file=file: exec(YASA, {"file": file, "out": out}),
            lambda file=file: physiohmm.stage(file, eeg="EEG").hypnogram,
            lambda file=file: physiohmm.sleep_features(file, eeg="EEG"),
        )
        with warnings.catch_warnings(action="ignore"):
            for call in calls if hours < 1 else ():  # The first calls import.
                call()
            theirs, ours, features = (time_call(call)[1] for call in calls)
        print_row(hours, theirs, ours, theirs / ours, features)


def _command(setup, file, checkout):
    arguments = ["stage", file, "--eeg", "EEG", "--out", "staged"]
    return time_physiohmm(arguments, mkdtemp(dir=setup.scratch), checkout).seconds


def _recordings(setup):
    """Each one's hours, and its file."""
    eeg = edfio.read_edf(setup.data / "ucddb/ucddb018.edf").get_signal("EEG")
    rate = round(eeg.sampling_frequency)
    for share in (0.1, 1, 10):
        seconds, file = round(share * len(eeg.data) / rate), setup.scratch / f"{share}.edf"
        samples = np.resize(eeg.data, seconds * rate)
        edfio.Edf([edfio.EdfSignal(samples, rate, label="EEG")]).write(file)
        yield seconds / 3600, str(file)

"""`physiohmm stage` beside YASA on the UCDDB night: agreement, and each whole command's time.

uv run --group peers python tests/benchmarks/staging.py DATA
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import cohen_kappa_score

# The file has no unit, and YASA needs microvolts, so it is given a usual spread of 25.
YASA = """
import sys, mne, yasa
raw = mne.io.read_raw_edf(sys.argv[1], preload=True, verbose="error")
raw.apply_function(lambda samples: samples * 25e-6 / samples.std())
stages = yasa.SleepStaging(raw, eeg_name="EEG").predict().hypno
stages.astype(str).replace("WAKE", "W").to_frame("label").to_csv(sys.argv[2])
"""
CODES = ["W", "REM", "N1", "N2", "N3", "N3"]


def timed(command):
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def main(folder, scratch):
    night, codes = folder / "ucddb018.edf", np.loadtxt(folder / "ucddb018_stage.txt", int)
    ours = [Path(sys.executable).with_name("physiohmm"), "stage", night, "--eeg", "EEG", "--out"]
    theirs = [sys.executable, "-c", YASA, night, scratch / "yasa.csv"]
    times = np.min([[timed([*ours, scratch / str(n)]), timed(theirs)] for n in range(4)], axis=0)
    tables = pd.read_csv(scratch / "0/hypnogram.tsv", sep="\t"), pd.read_csv(scratch / "yasa.csv")
    for name, table, seconds in zip(("physiohmm", "YASA"), tables, times, strict=True):
        pairs = [(CODES[c], own) for c, own in zip(codes, table.label, strict=False) if c < 6]
        print(f"{name}: kappa {cohen_kappa_score(*zip(*pairs, strict=True)):.3f}, {seconds:.2f} s")
    print(f"{times[1] / times[0]:.1f} times as fast")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve() / "ucddb", Path(scratch))

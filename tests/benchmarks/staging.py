"""`physiohmm stage` on the UCDDB night.

uv run --group peers python tests/benchmarks/staging.py DATA

This scores the built-in model and YASA, alone and fused. With --corrections, and no need of YASA:
what the expert's stages for the top items to review do to the epochs that were not corrected.
With --robustness: the night cut short, filtered and noisy.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import butter, sosfiltfilt
from sklearn.metrics import cohen_kappa_score

import physiohmm
from physiohmm.io.stages import stage_set
from physiohmm.tasks.sleep.models.yasa_stager import run_yasa

AASM = stage_set("aasm")


def with_yasa(folder):
    night = physiohmm.read_recording(folder / "ucddb018.edf", eeg="EEG")
    expert = physiohmm.read_hypnogram(folder / "ucddb018_stage.txt", night, coding="ucddb").dropna()
    stagers = {
        "built-in": physiohmm.stage(night).hypnogram.label,
        "YASA": pd.Series(AASM.names)[
            run_yasa(night, 30.0 * expert.index.to_numpy(), AASM).labels
        ].set_axis(expert.index),
        "both": physiohmm.stage(night, with_stager="yasa").hypnogram.label,
    }
    for name, labels in stagers.items():
        print(f"{name}: kappa {cohen_kappa_score(expert.label, labels[expert.index]):.3f}")


def robustness(folder):
    night = physiohmm.read_recording(folder / "ucddb018.edf", eeg="EEG")
    expert = physiohmm.read_hypnogram(folder / "ucddb018_stage.txt", night, coding="ucddb").label
    (eeg,) = night.eeg
    # The file has no unit, so the channel's spread is taken for 25 microvolts.
    noise = np.random.default_rng(0).normal(0, eeg.samples.std() * 10 / 25, len(eeg.samples))
    cases = {
        "whole night": eeg.samples,
        "first 580 epochs": eeg.samples[: round(580 * 30 * eeg.rate)],
        "1 Hz high-pass": sosfiltfilt(butter(2, 1, "high", fs=eeg.rate, output="sos"), eeg.samples),
        "10 microvolts of noise": eeg.samples + noise,
    }
    for name, samples in cases.items():
        changed = replace(
            night, duration=len(samples) / eeg.rate, eeg=(replace(eeg, samples=samples),)
        )
        labels = physiohmm.stage(changed).hypnogram.label
        truth = expert[: len(labels)].dropna()
        flickers = ((labels + labels.shift()).isin(["N2N3", "N3N2"])).sum()
        print(
            f"{name}: kappa {cohen_kappa_score(truth, labels[truth.index]):.3f}, "
            f"{(labels == 'N3').sum()} epochs of N3 (the expert {(truth == 'N3').sum()}), "
            f"{flickers} changes between N2 and N3"
        )


def corrections(folder):
    night = physiohmm.read_recording(folder / "ucddb018.edf", eeg="EEG")
    expert = physiohmm.read_hypnogram(folder / "ucddb018_stage.txt", night, coding="ucddb")
    first = physiohmm.stage(night)
    print("items  minutes  other epochs  wrong before  wrong after  kappa before  kappa after")
    for items in (1, 3, 5, 10, 20):
        reviewed = np.zeros(len(expert), bool)
        for item in first.review[:items].itertuples():
            reviewed[item.first_epoch - 1 : item.last_epoch] = True
        second = physiohmm.stage(night, corrections=expert[reviewed])
        others = ~reviewed & expert.label.notna()
        truth, before, after = (
            table.label[others].to_numpy(str)
            for table in (expert, first.hypnogram, second.hypnogram)
        )
        print(
            f"{items:5}  {reviewed.sum() / 2:7}  {others.sum():12}",
            f"{(before != truth).sum():13}  {(after != truth).sum():11}",
            f"{cohen_kappa_score(truth, before):13.3f}  {cohen_kappa_score(truth, after):11.3f}",
        )


if __name__ == "__main__":
    ucddb = Path(sys.argv[1]).resolve() / "ucddb"
    if "--corrections" in sys.argv:
        corrections(ucddb)
    elif "--robustness" in sys.argv:
        robustness(ucddb)
    else:
        with_yasa(ucddb)

"""The synthetic data sets of the demos."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import MappingProxyType

from physiohmm.datasets.base import Dataset
from physiohmm.io.ledger import Ledger
from physiohmm.io.samples import Sample

_SYNTHETIC_CREDIT = "Simulated by physiohmm. Its scores say nothing about real recordings."


class SyntheticSleep(Dataset):
    """Seven people's short nights. The first sleeps twice, and the last is left unscored."""

    tasks = ("sleep", "hypnograms")
    credit, synthetic = _SYNTHETIC_CREDIT, True
    recordings_per_job = 4

    def samples(self, folder: Path, task: str, *, signals: bool = True) -> list[Sample]:
        nights = [(1, 2), *((subject, 1) for subject in range(1, 8 if signals else 7))]
        return [
            Sample(
                name := f"subject{subject}-night{night}",
                f"subject{subject}",
                signal=folder / name / "signal.edf",
                annotation=folder / name / "hypnogram.edf" if subject < 7 else None,
                channels={
                    "eeg": ("EEG C4-M1",),
                    "eog": ("EOG E1-M2",),
                    "emg": ("EMG chin",),
                    "ecg": ("ECG II",),
                },
                extra={"night": str(night)},
            )
            for subject, night in sorted(nights)
        ]

    def provide(self, sample: Sample, folder: Path) -> None:
        from physiohmm.datasets.synthetic_sleep import write_night

        subject, night = int(sample.subject.removeprefix("subject")), int(sample.extra["night"])
        with _simulating(folder, sample.recording) as draft:
            files = draft / "signal.edf", draft / "hypnogram.edf"
            write_night(*files, seed=0, subject=subject, night=night, hours=3)


class SyntheticEcg(Dataset):
    """Short ECGs with beat classes, wave boundaries and rhythms: six to train on, three to test."""

    tasks = ("beats", "waves", "segments")
    credit, synthetic = _SYNTHETIC_CREDIT, True
    recordings_per_job = 6

    def samples(self, folder: Path, task: str, *, signals: bool = True) -> list[Sample]:
        ending = {"beats": ".atr", "waves": ".waves", "segments": "_segments.tsv"}[task]
        return [
            Sample(
                name := f"subject{subject}",
                name,
                signal=folder / name / f"{name}.hea",
                annotation=folder / name / f"{name}{ending}",
                channels={"ecg": ("II",)},
                split="train" if subject <= 6 else "test",
            )
            for subject in range(1, 10)
        ]

    def provide(self, sample: Sample, folder: Path) -> None:
        from physiohmm.datasets.synthetic_ecg import write_record

        subject = int(sample.subject.removeprefix("subject"))
        with _simulating(folder, sample.recording) as draft:
            write_record(draft, sample.recording, seed=0, subject=subject, seconds=180)


class SyntheticRhythm(Dataset):
    """Beat times of an hour, with fibrillation: nine people to train on, and five to test."""

    tasks = ("events",)
    credit, synthetic = _SYNTHETIC_CREDIT, True
    recordings_per_job = 14
    defaults = MappingProxyType({"events": ["AFIB"]})

    def samples(self, folder: Path, task: str, *, signals: bool = True) -> list[Sample]:
        return [
            Sample(
                name := f"subject{subject:02}",
                name,
                beats=folder / name / "beats.txt",
                annotation=folder / name / "episodes.tsv",
                split="train" if subject <= 9 else "test",
            )
            for subject in range(1, 15)
        ]

    def provide(self, sample: Sample, folder: Path) -> None:
        from physiohmm.datasets.synthetic_rhythm import write_rhythm

        subject = int(sample.subject.removeprefix("subject"))
        with _simulating(folder, sample.recording) as draft:
            write_rhythm(draft / "beats.txt", draft / "episodes.tsv", subject=subject, seconds=3600)


@contextmanager
def _simulating(folder: Path, recording: str) -> Iterator[Path]:
    """With `results: .`, `folder` may be the user's own, with real data under the same names."""
    with Ledger(folder, recording).publishing(displace=False) as draft:
        (draft / recording).mkdir()
        yield draft / recording


SYNTHETIC: dict[str, Dataset] = {
    "synthetic-sleep": SyntheticSleep(),
    "synthetic-ecg": SyntheticEcg(),
    "synthetic-rhythm": SyntheticRhythm(),
}

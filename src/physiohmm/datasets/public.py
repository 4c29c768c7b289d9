"""Public data sets from PhysioNet, by name."""

import os
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Literal

from platformdirs import user_cache_path

from physiohmm.datasets import public_records as records
from physiohmm.datasets.base import Dataset
from physiohmm.datasets.sleep_edf_subjects import with_subject_facts
from physiohmm.errors import InputError
from physiohmm.io.samples import Sample

if TYPE_CHECKING:
    from physiohmm.datasets.downloads import Release

Cohort = Literal["cassette", "telemetry", "both"]

_PHYSIONET = (
    "From PhysioNet: Goldberger et al., Circulation 101(23):e215, 2000. "
    "Open Data Commons Attribution License 1.0."
)


class PublicDataset(Dataset):
    """Its files lie as PhysioNet has them, or all directly in the folder."""

    name: str
    release: str
    unlisted: frozenset[str] = frozenset()

    def __init__(self, subjects: Sequence[str] | None = None) -> None:
        self._rows = self._sheet()
        if subjects is not None:
            chosen = {self._subject(str(typed).strip()) for typed in subjects}
            if not chosen:
                raise InputError(f"{self.name}: `subjects` is empty; leave it out to use all")
            self._rows = [row for row in self._rows if row.subject in chosen]

    def samples(self, folder: Path, task: str, *, signals: bool = True) -> list[Sample]:
        if task not in self.tasks:
            raise InputError(f"{self.name} is for `task` {' or '.join(self.tasks)}, not {task!r}")
        rows = self._rows
        if not signals:
            rows = [replace(row, signal=None, beats=None, channels={}) for row in rows]
        return [_placed(row, folder.absolute()) for row in rows]

    def provide(self, sample: Sample, folder: Path) -> None:
        [row] = (row for row in self._rows if row.recording == sample.recording)
        assert row.annotation
        missing = {
            (row.annotation.parent / file.name).as_posix(): file
            for file in _files(sample)
            if not file.is_file()
        }
        if missing:
            self._download.fetch(missing)

    @abstractmethod
    def _sheet(self) -> list[Sample]:
        """Every record, with paths from the top of the release."""

    def _spellings(self, subject: str) -> set[str]:
        return {subject.casefold()}

    def _subject(self, typed: str) -> str:
        known = list(dict.fromkeys(row.subject for row in self._rows))
        matches = [subject for subject in known if typed.casefold() in self._spellings(subject)]
        if len(matches) > 1:
            raise InputError(f"{self.name}: the subject {typed!r} may be {' or '.join(matches)}")
        if not matches:
            raise InputError(
                f"{self.name} has no subject {typed!r}; its {len(known)} subjects have names "
                f"such as {', '.join(get_close_matches(typed, known, cutoff=0))}"
            )
        return matches[0]

    @cached_property
    def _download(self) -> Release:
        from physiohmm.datasets.downloads import Release  # Slow to import.

        return Release(self.release, self.unlisted)


class SleepEdf(PublicDataset):
    name, release = "sleep-edf", "sleep-edfx/1.0.0"
    tasks = ("sleep", "hypnograms", "segments")
    credit = f"Sleep-EDF Expanded: Kemp et al., IEEE TBME 47(9):1185, 2000. {_PHYSIONET}"
    defaults = MappingProxyType({"trim_wake": 30})

    def __init__(self, subjects: Sequence[str] | None = None, cohort: Cohort = "cassette") -> None:
        self._cohort = cohort
        self.name = f"sleep-edf (`cohort: {cohort}`)"
        super().__init__(subjects)

    def _sheet(self) -> list[Sample]:
        # No EMG: the cassettes hold only its envelope, at 1 Hz.
        rows = [
            Sample(
                night[:6],
                night[:5],
                signal=Path(f"sleep-{cohort}", f"{night[:7]}0-PSG.edf"),
                annotation=Path(f"sleep-{cohort}", f"{night}-Hypnogram.edf"),
                channels={"eeg": ("EEG Fpz-Cz", "EEG Pz-Oz"), "eog": ("EOG horizontal",)},
            )
            for cohort, prefix in (("cassette", "SC"), ("telemetry", "ST"))
            for night in records.SLEEP_EDF
            if night.startswith(prefix) and self._cohort in (cohort, "both")
        ]
        return list(map(with_subject_facts, rows))

    def _spellings(self, subject: str) -> set[str]:
        return {subject.casefold(), subject[3:], str(int(subject[3:]))}


class Slpdb(PublicDataset):
    name, release = "slpdb", "slpdb/1.0.0"
    tasks = ("sleep", "hypnograms", "segments")
    credit = (
        "MIT-BIH Polysomnographic Database: Ichimaru and Moody, "
        f"Psychiatry Clin Neurosci 53:175, 1999. {_PHYSIONET}"
    )

    def _sheet(self) -> list[Sample]:
        return [
            Sample(
                name,
                name[:5],
                Path(f"{name}.hea"),
                annotation=Path(f"{name}.st"),
                channels={"eeg": (lead,)},
            )
            for name, lead in records.SLPDB.items()
        ]


class Mitdb(PublicDataset):
    name, release = "mitdb", "mitdb/1.0.0"
    tasks = ("beats", "events")
    defaults = MappingProxyType({"events": ["AFIB"]})
    credit = (
        "MIT-BIH Arrhythmia Database: Moody and Mark, "
        f"IEEE Eng Med Biol 20(3):45, 2001. {_PHYSIONET} "
        "The split is de Chazal's, which has one person on both sides, as records 201 and 202."
    )

    def _sheet(self) -> list[Sample]:
        # 201 and 202 are one person. The published split parts them, so they count as two.
        return [
            Sample(
                name,
                name,
                signal=Path(f"{name}.hea"),
                beats=Path(f"{name}.atr"),
                annotation=Path(f"{name}.atr"),
                channels={"ecg": ("MLII",)},
                split="train" if name in records.MITDB_DS1 else "test",
            )
            for name in records.MITDB_DS1 + records.MITDB_DS2
        ]


class Ludb(PublicDataset):
    name, release = "ludb", "ludb/1.0.1"
    tasks = ("waves",)
    credit = f"LUDB: Kalyakulina et al., IEEE Access 8, 2020. {_PHYSIONET}"
    recordings_per_job = 25

    def _sheet(self) -> list[Sample]:
        return [
            Sample(
                str(number),
                str(number),
                signal=Path("data", f"{number}.hea"),
                annotation=Path("data", f"{number}.ii"),
                channels={"ecg": ("ii",)},
                split="train" if number % 2 else "test",
            )
            for number in range(1, 201)
        ]


class Qtdb(PublicDataset):
    name, release = "qtdb", "qtdb/1.0.0"
    tasks = ("waves",)
    credit = f"QT Database: Laguna et al., Computers in Cardiology 24:673, 1997. {_PHYSIONET}"
    recordings_per_job = 15

    def _sheet(self) -> list[Sample]:
        # The leads' names differ from record to record.
        return [
            Sample(
                name,
                records.QTDB_SAME_SUBJECT.get(name, name),
                signal=Path(f"{name}.hea"),
                annotation=Path(f"{name}.q1c"),
                channels={"ecg": ("#1",)},
            )
            for name in records.QTDB
        ]


class Afdb(PublicDataset):
    name, release = "afdb", "afdb/1.0.0"
    tasks = ("events",)
    credit = (
        "MIT-BIH Atrial Fibrillation Database: Moody and Mark, "
        f"Computers in Cardiology 10:227, 1983. {_PHYSIONET}"
    )
    defaults = MappingProxyType({"events": ["AFIB"]})

    def _sheet(self) -> list[Sample]:
        # Beat times alone, since two records have no signal.
        return [
            Sample(name, name, beats=Path(f"{name}.qrs"), annotation=Path(f"{name}.atr"))
            for name in records.AFDB
        ]


class ApneaEcg(PublicDataset):
    name, release = "apnea-ecg", "apnea-ecg/1.0.0"
    tasks = ("events",)
    credit = (
        f"Apnea-ECG: Penzel et al., Computers in Cardiology 27:255, 2000. {_PHYSIONET} "
        "The split is the challenge's, and some people are reported to be on both sides of it."
    )
    defaults = MappingProxyType({"events": ["apnea"]})
    # The test set's answers were added to the release after its checksums were listed.
    unlisted = frozenset(f"{name}.apn" for name in records.APNEA_ECG if name.startswith("x"))

    def _sheet(self) -> list[Sample]:
        return [
            Sample(
                name,
                records.APNEA_ECG_SAME_SUBJECT.get(name, name),
                beats=Path(f"{name}.qrs"),
                annotation=Path(f"{name}.apn"),
                split="test" if name.startswith("x") else "train",
            )
            for name in records.APNEA_ECG
        ]


_DATASETS: dict[str, type[PublicDataset]] = {
    kind.name: kind for kind in (SleepEdf, Slpdb, Mitdb, Ludb, Qtdb, Afdb, ApneaEcg)
}
NAMES = tuple(_DATASETS)


def public_dataset(
    name: str, *, subjects: Sequence[str] | None = None, cohort: Cohort | None = None
) -> Dataset:
    """All its subjects unless some are named. Sleep-EDF's `cohort` defaults to the cassettes."""
    if name not in _DATASETS:
        raise InputError(f"unknown data set {name!r}: use one of {', '.join(NAMES)}")
    if cohort is None:
        return _DATASETS[name](subjects)
    if name != SleepEdf.name:
        raise InputError(f"`cohort` is for {SleepEdf.name} alone, not {name}")
    return SleepEdf(subjects, cohort)


def cache_folder(name: str) -> Path:
    """Where a data set is downloaded to. The folder may not exist yet."""
    cache = os.environ.get("PHYSIOHMM_CACHE") or user_cache_path("physiohmm", appauthor=False)
    return Path(cache).expanduser().absolute() / name


def _placed(row: Sample, folder: Path) -> Sample:
    files = _files(row)
    nested = any((folder / file).exists() for file in files)
    flat = not nested and any((folder / file.name).exists() for file in files)

    def place(file: Path | None) -> Path | None:
        return file and folder / (file.name if flat else file)

    return replace(
        row, signal=place(row.signal), beats=place(row.beats), annotation=place(row.annotation)
    )


def _files(sample: Sample) -> list[Path]:
    """With those that WFDB implies: a header's signal file, and an annotation's header."""
    files = [file for file in (sample.signal, sample.beats, sample.annotation) if file]
    files += [file.with_suffix(".dat") for file in files if file.suffix == ".hea"]
    files += [file.with_suffix(".hea") for file in files if file.suffix != ".edf"]
    return list(dict.fromkeys(files))

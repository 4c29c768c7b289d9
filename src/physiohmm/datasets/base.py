"""What a data set that a study can name must offer."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType

from physiohmm.io.samples import Sample


class Dataset(ABC):
    """`samples` runs whenever a study is planned, so it is quick and needs no network."""

    tasks: tuple[str, ...]
    credit: str
    synthetic = False
    recordings_per_job = 4
    defaults: Mapping[str, object] = MappingProxyType({})
    """Study settings that apply where the task has them, unless the user gives their own."""

    @abstractmethod
    def samples(self, folder: Path, task: str, *, signals: bool = True) -> list[Sample]:
        """The sample sheet, with its files inside `folder`, whether or not they are there yet.

        Without `signals`, the task reads annotations alone, and no signal need be downloaded.
        """

    @abstractmethod
    def provide(self, sample: Sample, folder: Path) -> None:
        """Put all of one sample's files in place, whole or not at all, or raise InputError."""

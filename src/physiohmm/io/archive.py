"""Our own objects in one file: a ZIP of named NumPy arrays and `index.json`. Nothing is pickled.

The names and fields of the registered types are the file format.
"""

import json
import math
import re
import zipfile
import zlib
from collections.abc import Callable, Container, Mapping
from dataclasses import fields, is_dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from physiohmm import markov
from physiohmm.arrays import Array
from physiohmm.errors import InputError
from physiohmm.io.migration import from_format_1
from physiohmm.markov.emissions.scale import Scale
from physiohmm.quantization.codebook import Codebook
from physiohmm.quantization.projection import Projection
from physiohmm.registry import Registry
from physiohmm.signals.annotations import Annotations
from physiohmm.signals.clock import ClockTime
from physiohmm.signals.quality import ChannelQuality
from physiohmm.signals.recording import Channel, Recording
from physiohmm.signals.table import FeatureTable, Staging

FORMAT_VERSION = 2
TYPES = Registry[type]("stored type")
KINDS = Registry[Any]("model kind")
"""The settings class of each kind of model."""
INLINE = {"inline": True}
"""The metadata of a field whose own name is left out of its arrays' names."""

_INDEX = "index.json"
# We store arrays uncompressed, so a file that unpacks to far more than its size is not ours.
_MOST_EXPANSION, _SMALL_BYTES = 20, 50_000_000
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError),
    *(ValueError, LookupError, TypeError, AttributeError, OverflowError, RuntimeError, MemoryError),
)


def stored[Class: type](cls: Class) -> Class:
    """Register a dataclass, so that it can be saved and loaded."""
    known = TYPES.entries.get(cls.__name__, cls)
    if known.__module__ != cls.__module__ and cls.__module__.startswith("physiohmm."):
        raise TypeError(f"{known.__module__} has a stored type named {cls.__name__} too")
    TYPES.add(cls.__name__, cls, cls.__module__)
    return cls


# The layers below know no files, so their types are registered here.
for _type in (
    *(markov.HMM, markov.MealyHMM, markov.DurationHMM, markov.MarkovChain, markov.Bank, markov.Run),
    *(markov.Categorical, markov.GaussianMixture, markov.Autoregressive, markov.Scores, Scale),
    *(markov.StayLaw, markov.StayTable, markov.CovariateChain, markov.topology.Topology),
    *(Codebook, Projection),
    *(Annotations, Channel, ChannelQuality, ClockTime, FeatureTable, Recording, Staging),
):
    stored(_type)


def save(path: Path | str, value: object, manifest: Mapping[str, object] | None = None) -> None:
    """Store registered dataclasses, arrays, containers and plain values.

    Equal values give equal bytes.

    Parameters
    ----------
    path : path
    value : object
    manifest : mapping, optional
        Further entries of `index.json`, which describe the value to a reader of the file.
    """
    arrays: dict[str, Array] = {}
    index = {"format": "physiohmm", "version": FORMAT_VERSION, **(manifest or {})}
    index["value"] = _packed(value, "", arrays)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_INDEX), json.dumps(index))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load(path: Path | str, only: Container[object] | None = None) -> Any:
    """Open what `save` stored, in this format or an earlier one.

    Only registered types are built, and no name in the file is ever imported. Of a stored
    mapping, `only` names the keys to read.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            size = archive.start_dir  # Where the members end, whatever their headers claim.
            if unpacked > max(_MOST_EXPANSION * size, _SMALL_BYTES):
                raise ValueError(f"it unpacks to {unpacked:,} bytes")
            index = json.loads(archive.read(_INDEX))
            if index["version"] > FORMAT_VERSION:
                raise InputError(
                    f"has format version {index['version']}, and this physiohmm reads up to "
                    f"{FORMAT_VERSION}; upgrade it"
                )
            unpack, value = (
                partial(_unpacked, array=cache(partial(_array, archive))),
                index["value"],
            )
            if only is not None:
                value = {"items": [pair for pair in value["items"] if pair[0] in only]}
            return unpack(from_format_1(value, unpack) if index["version"] == 1 else value)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except _DAMAGE as error:
        raise InputError(f"{path}: is damaged, or was not saved by physiohmm ({error})") from None


def _packed(value: Any, place: str, arrays: dict[str, Array]) -> object:
    """`place` is the path of fields and keys that leads to the value, and names its array."""

    def part(item: object, step: object) -> object:
        return _packed(item, f"{place}/{step}" if step != "" else place, arrays)

    if isinstance(value, np.ndarray):
        name = re.sub(r"[^A-Za-z0-9_/]", "_", place.lstrip("/")) or "array"
        if name in arrays:
            name += f"-{len(arrays)}"
        arrays[name] = np.asarray(value, order="C")
        return {"array": name}
    if is_dataclass(value):
        name = type(value).__name__
        if TYPES.entries.get(name) is not type(value):
            raise TypeError(f"{name} is not registered with physiohmm.io.archive.stored")
        # An estimator lacks its fitted attributes until it is trained.
        present = [field for field in fields(value) if hasattr(value, field.name)]
        values = {
            field.name: part(
                getattr(value, field.name), "" if field.metadata == INLINE else field.name
            )
            for field in present
        }
        return {"type": name, "fields": values}
    if hasattr(value, "model_dump"):
        return {"settings": value.model_dump(mode="json")}
    if isinstance(value, Mapping):
        return {"items": [[key, part(item, key)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        items = [part(item, number) for number, item in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}
    return value.item() if isinstance(value, np.generic) else value


def _unpacked(packed: Any, array: Callable[[str], Array]) -> Any:
    match packed:
        case list():
            return [_unpacked(item, array) for item in packed]
        case {"array": name}:
            return array(name)
        case {"tuple": items}:
            return tuple(_unpacked(items, array))
        case {"items": pairs}:
            return {key: _unpacked(item, array) for key, item in pairs}
        case {"settings": values}:
            # Not validated, since a value that training chose may lie outside what users may set.
            return KINDS[values["kind"]].model_construct(**values)
        case {"type": name, "fields": dict(values)}:
            return _built(TYPES[name], {key: _unpacked(v, array) for key, v in values.items()})
    return packed


def _built(cls: type, values: dict[str, Any]) -> object:
    names = [field.name for field in fields(cls) if not field.init and field.name in values]
    fitted = {name: values.pop(name) for name in names}
    instance = cls(**values)
    for name, value in fitted.items():
        object.__setattr__(instance, name, value)
    return instance


def _array(archive: zipfile.ZipFile, name: str) -> Array:
    """NumPy allocates what a header declares before it reads, so the header is checked first."""
    info = archive.getinfo(f"{name}.npy")
    with archive.open(info) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        # An empty array may have a long axis, along which later code would allocate.
        too_long = max(shape, default=0) > max(info.file_size, 10_000_000)
        if too_long or math.prod(shape) * max(dtype.itemsize, 1) > info.file_size:
            raise ValueError(f"an array is declared as {shape}, in {info.file_size:,} bytes")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)

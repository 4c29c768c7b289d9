"""Our own objects in one file: a ZIP of NumPy arrays and `index.json`. Nothing is pickled."""

import json
import math
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from physiohmm.arrays import Array
from physiohmm.errors import InputError
from physiohmm.io.stored_types import MODULES

FORMAT_VERSION = 1
_INDEX = "index.json"
# We store arrays uncompressed, so a file that unpacks to far more than its size is not ours.
_MOST_EXPANSION, _SMALL_BYTES = 20, 50_000_000
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError),
    *(ValueError, LookupError, TypeError, AttributeError, OverflowError, RuntimeError, MemoryError),
)


def save(path: Path | str, value: object) -> None:
    """Store dataclasses, arrays, containers and plain values. Equal values give equal bytes."""
    arrays: list[Array] = []
    index = {"format": "physiohmm", "version": FORMAT_VERSION, "value": _packed(value, arrays)}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_INDEX), json.dumps(index))
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load(path: Path | str) -> Any:
    """What `save` stored. Only the types in `stored_types` are ever built."""
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            stored = archive.start_dir  # Where the members end, whatever their headers claim.
            if unpacked > max(_MOST_EXPANSION * stored, _SMALL_BYTES):
                raise ValueError(f"it unpacks to {unpacked:,} bytes")
            index = json.loads(archive.read(_INDEX))
            if index["version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path}: has format version {index['version']}, and this physiohmm reads up "
                    f"to {FORMAT_VERSION}; upgrade it"
                )
            return _unpacked(index["value"], cache(partial(_array, archive)))
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except _DAMAGE as error:
        raise InputError(f"{path}: is damaged, or was not saved by physiohmm ({error})") from None


def _packed(value: object, arrays: list[Array]) -> object:
    if isinstance(value, np.ndarray):
        arrays.append(np.asarray(value, order="C"))
        return {"array": len(arrays) - 1}
    if is_dataclass(value):
        name = type(value).__name__
        if type(value).__module__ != f"physiohmm.{MODULES.get(name)}":
            raise TypeError(f"{name} is not listed in physiohmm.io.stored_types")
        values = {
            field.name: _packed(getattr(value, field.name), arrays) for field in fields(value)
        }
        return {"type": name, "fields": values}
    if isinstance(value, Mapping):
        return {"items": [[key, _packed(item, arrays)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        items = [_packed(item, arrays) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    return value.item() if isinstance(value, np.generic) else value


def _unpacked(packed: Any, array: Callable[[int], Array]) -> Any:
    match packed:
        case list():
            return [_unpacked(item, array) for item in packed]
        case {"array": number}:
            return array(number)
        case {"tuple": items}:
            return tuple(_unpacked(items, array))
        case {"items": pairs}:
            return {key: _unpacked(item, array) for key, item in pairs}
        case {"type": name, "fields": dict(values)}:
            kind = getattr(import_module(f"physiohmm.{MODULES[name]}"), name)
            return kind(**{key: _unpacked(item, array) for key, item in values.items()})
    return packed


def _array(archive: zipfile.ZipFile, number: int) -> Array:
    """NumPy allocates what a header declares before it reads, so the header is checked first."""
    info = archive.getinfo(f"{number}.npy")
    with archive.open(info) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        # An empty array may have a long axis, along which later code would allocate.
        too_long = max(shape, default=0) > max(info.file_size, 10_000_000)
        if too_long or math.prod(shape) * max(dtype.itemsize, 1) > info.file_size:
            raise ValueError(f"an array is declared as {shape}, in {info.file_size:,} bytes")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)

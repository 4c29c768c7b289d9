"""Our own objects in one file: a ZIP of NumPy arrays and `index.json`. Nothing is pickled."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from physiohmm.arrays import Array
from physiohmm.errors import InputError
from physiohmm.io.stored_types import MODULES

FORMAT_VERSION = 1
_INDEX = "index.json"
_MOST_BYTES = 16 * 2**30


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
            if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
                raise InputError(f"{path}: unpacks to more than {_MOST_BYTES // 2**30} GiB")
            index = json.loads(archive.read(_INDEX))
            if index["version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path}: has format version {index['version']}, and this physiohmm reads up "
                    f"to {FORMAT_VERSION}; upgrade it"
                )
            return _unpacked(index["value"], archive)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (zipfile.BadZipFile, ValueError, LookupError, TypeError, EOFError) as error:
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


def _unpacked(packed: Any, archive: zipfile.ZipFile) -> Any:
    match packed:
        case list():
            return [_unpacked(item, archive) for item in packed]
        case {"array": number}:
            with archive.open(f"{number}.npy") as member:
                return np.lib.format.read_array(member, allow_pickle=False)
        case {"tuple": items}:
            return tuple(_unpacked(items, archive))
        case {"items": pairs}:
            return {key: _unpacked(item, archive) for key, item in pairs}
        case {"type": name, "fields": dict(values)}:
            kind = getattr(import_module(f"physiohmm.{MODULES[name]}"), name)
            return kind(**{key: _unpacked(item, archive) for key, item in values.items()})
    return packed

"""A fitted scikit-learn object as text and arrays, through skops and without pickle."""

import io
import json
import sys
import zipfile
from dataclasses import dataclass
from typing import Any

import numpy as np

from physiohmm.arrays import Array
from physiohmm.errors import InputError
from physiohmm.io.archive import stored

_SCHEMA = "schema.json"
_PLAIN_TYPES = ("collections.OrderedDict", "collections.defaultdict", "numpy.dtype")


@stored
@dataclass(frozen=True, eq=False)
class SkopsState:
    """The `schema` of a skops file, and the bytes of its other `files` by name."""

    schema: str
    files: dict[str, Array]


def state_of(classifier: Any, template: Any) -> SkopsState:
    """The state of a fitted copy of `template`. Raises InputError if it could not be restored."""
    from skops.io import dumps

    numbers: dict[object, int] = {}
    files: dict[str, Array] = {}
    with zipfile.ZipFile(io.BytesIO(dumps(classifier))) as archive:
        # skops names things by their addresses in memory, which differ from run to run.
        def renumbered(node: dict[str, Any]) -> dict[str, Any]:
            if "__loader__" in node and "__id__" in node:
                node["__id__"] = numbers.setdefault(node["__id__"], len(numbers) + 1)
            if "__loader__" in node and "file" in node:
                name = str(numbers.setdefault(node["file"], len(numbers) + 1))
                files[name] = np.frombuffer(_without_padding(archive.read(node["file"])), np.uint8)
                node["file"] = name
            return node

        schema = json.loads(archive.read(_SCHEMA), object_hook=renumbered)
    state = SkopsState(json.dumps(schema), files)
    if "<lambda>" in state.schema or "<locals>" in state.schema:
        raise InputError("a lambda cannot be stored; define a function at the top level instead")
    restored(state, template)
    return state


def restored(state: SkopsState, template: Any) -> Any:
    """The fitted object.

    Beyond the types that skops trusts, the state may name what the registered `template` holds, and
    classes that are imported already from the template's packages. So nothing new is imported.
    """
    from skops.io import dumps, get_untrusted_types, loads

    json.loads(state.schema, object_hook=_check_imported)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_SCHEMA, state.schema)
        for name, content in state.files.items():
            archive.writestr(name, content.tobytes())
    in_template = get_untrusted_types(data=dumps(template))
    packages = {"sklearn", *(name.partition(".")[0] for name in in_template)} - {"builtins"}
    named = get_untrusted_types(data=file.getvalue())
    for name in named:
        module, _, attribute = name.rpartition(".")
        source = sys.modules.get(module)
        is_class = source and isinstance(vars(source).get(attribute), type)
        is_related = source and source.__name__.partition(".")[0] in packages
        if not ((is_class and is_related) or name in in_template or name in _PLAIN_TYPES):
            raise _foreign(name)
    return loads(file.getvalue(), trusted=named)


def _check_imported(node: dict[str, Any]) -> dict[str, Any]:
    """skops looks some names up before it checks them, which would import their modules."""
    for key in ("__module__", "module_path"):
        if isinstance(module := node.get(key), str) and module not in sys.modules:
            raise _foreign(f"{module}.{node.get('__class__')}")
    return node


def _foreign(name: str) -> InputError:
    return InputError(
        f"the classifier holds {name[:80]!r}, which is no part of the registered one, and cannot "
        "be stored or opened safely"
    )


def _without_padding(content: bytes) -> bytes:
    """The gaps between the fields of a tree's nodes hold whatever was in memory before."""
    if not content.startswith(np.lib.format.MAGIC_PREFIX):
        return content
    array = np.load(io.BytesIO(content), allow_pickle=False)
    if array.dtype.names is None:
        return content
    clean, file = np.zeros(array.shape, array.dtype), io.BytesIO()
    for name in array.dtype.names:
        clean[name] = array[name]
    np.save(file, clean, allow_pickle=False)
    return file.getvalue()

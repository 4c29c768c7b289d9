"""Memory that is used again and again, since fresh memory is slow to touch."""

from collections import deque
from contextlib import suppress
from typing import ClassVar

import numpy as np

from physiohmm.arrays import Array

Arrays = dict[tuple[str, type], Array]


class Workspace:
    """Named arrays, shared by batches that are worked on one after another.

    When it is no longer used, its small arrays pass to the next one. Larger arrays come in huge
    pages, which cost little.
    """

    _KEPT_BYTES = 8_000_000
    _spare: ClassVar[deque[Arrays]] = deque(maxlen=1)

    def __init__(self) -> None:
        self._arrays: Arrays = {}
        with suppress(IndexError):
            self._arrays = self._spare.pop()

    def __del__(self) -> None:
        arrays = self._arrays.items()
        self._spare.append({key: held for key, held in arrays if held.nbytes <= self._KEPT_BYTES})

    def take(self, name: str, size: int, dtype: type) -> Array:
        """(size,) memory that is valid until the same name is taken again."""
        held = self._arrays.get((name, dtype))
        if held is None or held.size < size:
            held = self._arrays[name, dtype] = _aligned(size + size // 16, dtype)
        return held[:size]


def _aligned(size: int, dtype: type) -> Array:
    """Empty memory that begins on a cache line."""
    memory: Array = np.empty(size + 64, dtype)
    return memory[-memory.ctypes.data % 64 // memory.itemsize :]

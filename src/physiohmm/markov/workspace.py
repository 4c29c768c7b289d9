"""Memory that is used again and again, since fresh memory is slow to touch."""

import threading

import numpy as np

from physiohmm.arrays import Array

# An array up to this size is kept for the thread's next call too. Larger ones come in huge pages,
# which cost little.
_KEPT_BYTES = 8_000_000
_thread = threading.local()


class Workspace:
    """Named arrays, shared by batches that are worked on one after another."""

    def __init__(self) -> None:
        self._large: dict[tuple[str, type], Array] = {}

    def take(self, name: str, size: int, dtype: type) -> Array:
        """(size,) memory that is valid until this thread takes the same name again."""
        small = size * np.dtype(dtype).itemsize <= _KEPT_BYTES
        arrays = vars(_thread).setdefault("arrays", {}) if small else self._large
        held = arrays.get((name, dtype))
        if held is None or held.size < size:
            held = arrays[name, dtype] = _aligned(size + size // 16, dtype)
        return held[:size]


def _aligned(size: int, dtype: type) -> Array:
    """Empty memory that begins on a cache line."""
    memory: Array = np.empty(size + 64, dtype)
    return memory[-memory.ctypes.data % 64 // memory.itemsize :]

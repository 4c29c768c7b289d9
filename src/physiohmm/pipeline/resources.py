"""The memory and time that a job asks of a cluster."""

from collections.abc import Callable
from pathlib import Path
from typing import Any


def scaled(base: float, per_megabyte: float = 0) -> Callable[..., int]:
    """A resource: `base`, plus so much for each megabyte of input, times the attempt's number."""

    def need(wildcards: Any, input: Any, attempt: int) -> int:
        files = (file for path in map(Path, input) for file in (path, *path.glob("*")))
        megabytes = sum(file.stat().st_size for file in files if file.is_file()) / 1e6
        return int((base + per_megabyte * megabytes) * attempt)

    return need

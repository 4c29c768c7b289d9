"""Sending everything that Snakemake and its jobs print to a file."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

_STDOUT, _STDERR = 1, 2


@contextmanager
def output_to(log: Path) -> Iterator[TextIO]:
    """Redirect the file descriptors, which jobs inherit. Yields the real standard error."""
    log.parent.mkdir(parents=True, exist_ok=True)
    originals = {descriptor: os.dup(descriptor) for descriptor in (_STDOUT, _STDERR)}
    with log.open("a") as file:
        _redirect(dict.fromkeys(originals, file.fileno()))
    try:
        # Unbuffered, so that nothing is left to write if the reader of a pipe has gone.
        raw = open(originals[_STDERR], "wb", buffering=0, closefd=False)  # noqa: SIM115
        yield io.TextIOWrapper(raw, sys.stderr.encoding, "backslashreplace", write_through=True)
    finally:
        _redirect(originals)
        for descriptor in originals.values():
            os.close(descriptor)


def _redirect(destinations: dict[int, int]) -> None:
    with suppress(OSError):  # The disk may be full.
        sys.stdout.flush()
        sys.stderr.flush()
    for descriptor, destination in destinations.items():
        os.dup2(destination, descriptor)

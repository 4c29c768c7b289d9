"""One job of a study: what its rule hands to its script."""

import logging
import resource
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from physiohmm.errors import InputError
from physiohmm.io import archive
from physiohmm.io.atomic import replacing
from physiohmm.io.samples import Sample
from physiohmm.pipeline.protocol import Fold, Protocol
from physiohmm.pipeline.settings import Study

FAULT = "FAULT "


@dataclass(frozen=True, repr=False)
class Job:
    """`name` ends in the key of all that the job depends on, and names its output and log."""

    step: str
    name: str
    output: str
    study: Study
    inputs: dict[str, Any] = field(default_factory=dict)
    samples: Sequence[Sample] = ()
    design: Any = None
    fold: Fold = field(default_factory=lambda: Fold("", (), ()))
    protocols: dict[str, Protocol] = field(default_factory=dict)
    parts: Sequence[int] = ()
    context: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        # Snakemake reruns a job whose parameters print differently, and the key says it all.
        return self.name

    def rng(self, *purpose: object) -> np.random.Generator:
        """Depends on the seed, the fold and the purpose, and not on how work is spread."""
        words = " ".join(map(str, [self.fold.name, *purpose]))
        return np.random.default_rng([self.study.seed, *sha256(words.encode()).digest()])


def store(path: Path | str, value: object) -> None:
    with replacing(path) as draft:
        archive.save(draft, value)


@contextmanager
def logged(path: Path | str) -> Iterator[None]:
    """Send a script's messages to its log, and end it with a short message on bad input."""
    log = logging.getLogger("physiohmm")
    logging.basicConfig(filename=path, filemode="w", encoding="utf-8", format="%(message)s")
    logging.captureWarnings(capture=True)
    log.setLevel(logging.INFO)
    began = time.perf_counter()
    try:
        yield
        log.info(
            "Done in %.2f s, with a peak of %d MB", time.perf_counter() - began, _peak_memory()
        )
    except (InputError, OSError) as error:
        for line in str(error).splitlines():
            log.error("%s%s", FAULT, line)
        sys.exit(f"physiohmm: {error}")
    except Exception:
        log.exception("An unexpected error, which is a fault in physiohmm:")
        raise


def _peak_memory() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit // 10**6

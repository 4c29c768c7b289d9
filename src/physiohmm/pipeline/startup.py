"""The start of a command or a job. This module is imported first, so it imports little."""

import atexit
import gc
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from physiohmm.pipeline.settings import StudySettings


def tune_memory() -> None:
    """Suit Python and the allocator to a short process that imports much and computes on arrays."""
    # Once a block this large is freed, glibc keeps freed arrays, and need not map their pages anew.
    bytes(30_000_000)
    gc.set_threshold(100_000)  # Collecting garbage would take a fifth of the imports' time.
    atexit.unregister(gc.freeze)
    atexit.register(gc.freeze)  # Nor need it collect anything as it exits.


def job_settings(values: dict[str, Any]) -> StudySettings:
    """Unpickle a study's settings, which Snakemake does before a job's script begins."""
    tune_memory()
    from physiohmm.pipeline.settings import StudySettings

    return StudySettings.model_validate(values)

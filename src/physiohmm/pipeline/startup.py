"""The start of a command or a job. This module is imported first, so it imports little."""

import atexit
import gc
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from physiohmm.pipeline.settings import StudySettings


def collect_garbage_rarely() -> None:
    """A short process that imports much would spend a fifth of its time in collecting garbage."""
    gc.set_threshold(100_000)
    atexit.unregister(gc.freeze)
    atexit.register(gc.freeze)  # Nor need it collect anything as it exits.


def job_settings(values: dict[str, Any]) -> "StudySettings":
    """Unpickle a study's settings, which Snakemake does before a job's script begins."""
    collect_garbage_rarely()
    from physiohmm.pipeline.settings import StudySettings

    return StudySettings.model_validate(values)

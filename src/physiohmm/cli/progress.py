"""A run's progress: a bar on a terminal, and a line for each tenth of the jobs in a file."""

import logging
import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from textwrap import shorten
from typing import Any, TextIO

from snakemake_interface_logger_plugins.common import LogEvent

from physiohmm.cli.bars import tqdm
from physiohmm.cli.failures import STOP_MESSAGES
from physiohmm.pipeline.workflow import Run
from physiohmm.wording import listed

_BAR = "{percentage:3.0f}%|{bar:16}| {n_fmt}/{total_fmt} jobs [{elapsed}] {desc}"
_MOST_WARNINGS = 5
# Snakemake's messages that explain a long wait, by their first words.
_NOTICES = {
    "Creating conda environment": "Creating the conda environment, which takes some minutes.",
    "Nothing to be done": "Nothing to be done.",
} | STOP_MESSAGES


class Progress(logging.Handler):
    """Shows Snakemake's log records as progress on `stream`, with the first few warnings."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__(logging.INFO)
        self._stream = stream
        self._bar: Any = None
        self._done, self._total, self._tenth_shown = 0, 1, -1
        self._warnings: set[str] = set()
        self._noticed: set[str] = set()
        self._has_ended = threading.Event()

    def emit(self, record: logging.LogRecord) -> None:
        fields, message = vars(record), record.getMessage().strip()
        if fields.get("event") == LogEvent.RUN_INFO:
            self._begin(fields["stats"]["total"])
        elif fields.get("event") == LogEvent.PROGRESS:
            self._advance(fields["done"], fields["total"])
        elif fields.get("event") == LogEvent.JOB_STARTED:
            self._name_jobs()
        elif record.levelno == logging.WARNING:
            self._warn(shorten(message, 300))
        else:
            for beginning, notice in _NOTICES.items():
                if message.startswith(beginning) and notice not in self._noticed:
                    self._noticed.add(notice)
                    self._write(notice)

    def close(self) -> None:
        self._has_ended.set()
        if self._bar is not None:
            self._bar.close()
        super().close()

    def _begin(self, total: int) -> None:
        self._total = total
        if self._stream.isatty() and os.environ.get("TERM") != "dumb":
            # A terminal that tells no size would get no bar.
            has_size = all(os.get_terminal_size(self._stream.fileno()))
            size = {"dynamic_ncols": True} if has_size else {"ncols": 80, "nrows": 24}
            self._bar = tqdm(total=total, file=self._stream, bar_format=_BAR, leave=False, **size)
            threading.Thread(target=self._keep_time, daemon=True).start()

    def _keep_time(self) -> None:
        """Redraw the clock during long jobs."""
        while not self._has_ended.wait(1):
            self._bar.refresh()

    def _advance(self, done: int, total: int) -> None:
        self._done, self._total = done, total
        if self._bar is not None:
            self._bar.n, self._bar.total = done, total
            self._name_jobs()

    def _name_jobs(self) -> None:
        jobs = Run.active.running_jobs() if Run.active else []
        steps = (_job_name(rule, wildcards) for rule, wildcards in jobs if rule != "all")
        names = listed(dict.fromkeys(steps), most=3)
        if self._bar is not None:
            self._bar.set_description_str(names)
        elif (tenth := 10 * self._done // self._total) > self._tenth_shown and names:
            self._tenth_shown = tenth
            self._write(f"{self._done:,} of {self._total:,} jobs done; running {names}")

    def _warn(self, warning: str) -> None:
        if warning not in self._warnings and len(self._warnings) < _MOST_WARNINGS:
            self._warnings.add(warning)
            self._write(f"Snakemake: {warning}")

    def _write(self, line: str) -> None:
        with suppress(OSError):  # A closed pipe must not stop the study.
            tqdm.write(line, file=self._stream)


def _job_name(rule: str, wildcards: Mapping[str, str]) -> str:
    """As in `train hybrid fold2` or `features n1--n9`."""
    fold = wildcards.get("fold")
    parts = [rule, *(wildcards.get(name) for name in ("batch", "recording", "model"))]
    return " ".join(filter(None, [*parts, "final fit" if fold == "all" else fold]))

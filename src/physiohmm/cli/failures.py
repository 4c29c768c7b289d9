"""Why a run failed, in a few lines, from Snakemake's log records and the jobs' logs."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from textwrap import shorten
from typing import Any

from snakemake.jobs import GroupJob
from snakemake.logging import logger
from snakemake_interface_logger_plugins.common import LogEvent

from physiohmm.pipeline.jobs import FAULT
from physiohmm.wording import counted

# The first words of Snakemake's messages on Ctrl-C and on SIGTERM, each with ours.
STOP_MESSAGES = {
    "Terminating processes on user request": "Stopping the jobs.",
    "Will exit after finishing": "Stopping once the running jobs have finished.",
}
_SAYS_NOTHING_NEW = re.compile(r"Exiting because a job execution failed|At least one job did not")
_HOW_A_SCRIPT_ENDED = re.compile(r"died with <Signals\.(\w+)|returned non-zero exit status (\d+)")
_CLUSTER_PADDING = re.compile(r"sbatch call:|For further error details")
_TRACEBACK = "Traceback (most recent call last)"


@dataclass(frozen=True)
class FailedJob:
    """A job, or a group of them. `cause` is what the executor said."""

    name: str
    logs: list[Path]
    cause: str

    def explained(self, faults: Sequence[str]) -> tuple[str, Path | None] | None:
        """The cause and the log that shows it, or None if it is among the input's `faults`."""
        texts = {log: log.read_text("utf-8", "replace") for log in self.logs if log.is_file()}
        for log, text in texts.items():
            lines = text.strip().splitlines()
            if any(line.startswith(FAULT) and line.removeprefix(FAULT) in faults for line in lines):
                return None
            if _TRACEBACK in text:
                return _last_error(text), log
        # The last log is the cluster's, if there is one.
        last_log = next((log for log in reversed(texts) if texts[log]), None)
        return self.cause or "no cause was given", last_log


class Failures(logging.Handler):
    """Collects the errors among Snakemake's log records.

    Attributes
    ----------
    was_stopped : bool
        Whether the user stopped the run, by Ctrl-C or SIGTERM.
    """

    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self.was_stopped = False
        self._jobs: dict[int, FailedJob] = {}
        self._script_endings: dict[int | None, str] = {}
        self._errors: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        fields, message = vars(record), record.getMessage()
        event = fields.get("event")
        if event == LogEvent.GROUP_ERROR:
            members = fields["job_error_info"]
            logs = [*(log for job in members for log in job["log"]), *fields["aux_logs"]]
            name = "+".join(sorted({job["rule_name"] for job in members}))
            group = FailedJob(name, _paths(logs), _cluster_cause(fields.get("group_msg")))
            for job in members:
                self._add_job(job["jobid"], group)
        elif event == LogEvent.JOB_ERROR and not fields["indent"]:  # Else one of a group.
            # A local job's exit status comes just before, from the same thread.
            cause = self._script_endings.pop(record.thread, _cluster_cause(fields["rule_msg"]))
            failed = FailedJob(fields["rule_name"], _paths(fields["log"]), cause)
            self._add_job(fields["jobid"], failed)
        elif event == LogEvent.JOB_FINISHED:
            self._jobs.pop(fields["job_id"], None)  # A retry succeeded.
        elif record.levelno < logging.ERROR:
            self.was_stopped |= message.startswith(tuple(STOP_MESSAGES))
        elif "scripts" in message and (ending := _HOW_A_SCRIPT_ENDED.search(message)):
            self._script_endings[record.thread] = _script_cause(*ending.groups())
        elif event != LogEvent.JOB_ERROR and not _SAYS_NOTHING_NEW.search(message):
            self.add_error(message)

    def _add_job(self, jobid: int, job: FailedJob) -> None:
        # Snakemake may log a failure again at the end, without its cause.
        if job.cause or jobid not in self._jobs:
            self._jobs[jobid] = job

    def add_error(self, message: str) -> None:
        """Note an error that belongs to no job."""
        self._errors.append(_last_error(message))

    def causes(self, faults: Sequence[str]) -> list[str]:
        """A line for each cause of failure, other than these `faults` in the user's input."""
        jobs_by_cause: dict[str, list[tuple[FailedJob, Path | None]]] = {}
        for job in {id(job): job for job in self._jobs.values()}.values():
            if explanation := job.explained(faults):
                jobs_by_cause.setdefault(explanation[0], []).append((job, explanation[1]))
        lines = list(dict.fromkeys(self._errors))
        for cause, ((job, log), *others) in jobs_by_cause.items():
            who = f"{job.name} and {counted(len(others), 'other job')}" if others else job.name
            lines.append(f"{who} failed: {cause}" + (f" (see {log})" if log else ""))
        return lines


@contextmanager
def logging_group_causes() -> Iterator[None]:
    """Snakemake drops the executor's message on a group of jobs, such as why sbatch refused it."""
    log_error = GroupJob.log_error

    def log_error_with_cause(group: Any, msg: str | None = None, *rest: Any, **named: Any) -> None:
        logger.info(msg or "")
        log_error(group, msg, *rest, **named, group_msg=msg)

    GroupJob.log_error = log_error_with_cause
    try:
        yield
    finally:
        GroupJob.log_error = log_error


def _paths(logs: Sequence[str]) -> list[Path]:
    return [Path(log).absolute() for log in logs]


def _script_cause(signal: str | None, status: str | None) -> str:
    if signal == "SIGKILL" or status == "137":
        return "it was killed, perhaps for lack of memory"
    return f"it was ended by {signal}" if signal else f"it ended with status {status}"


def _cluster_cause(message: str | None) -> str:
    """Without the job's number, so that jobs that fail alike share a line."""
    cause = _CLUSTER_PADDING.split(message or "")[0]
    return shorten(re.sub(r"^SLURM-job '\S+' failed, ", "", cause), 300)


def _last_error(text: str) -> str:
    """An error's message in one line, without the frames of its traceback."""
    frames = list(re.finditer(r'^  File ".*\n?(?:    .*\n?)*', text, re.MULTILINE))
    if _TRACEBACK in text and frames:
        return shorten(text[frames[-1].end() :], 400)
    text = re.sub(r'^  File ".*\n?| in (rule \w+ in )?file ".*", line \d+', "", text, flags=re.M)
    return shorten(text, 400)

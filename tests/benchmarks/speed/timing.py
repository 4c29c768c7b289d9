"""Clocks for calls and commands, and the tables that show their readings."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

PHYSIOHMM = Path(sys.executable).with_name("physiohmm")
# A process inherits its parent's peak memory, so commands start from this small one.
_LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.call(sys.argv[1:], stderr=subprocess.STDOUT)
seconds, usage = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
print(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, file=sys.stderr)
sys.exit(status)
"""


@dataclass(frozen=True)
class Setup:
    """The data, an empty folder, and another checkout to compare with or None."""

    data: Path
    scratch: Path
    before: Path | None


@dataclass(frozen=True)
class Usage:
    """What a command took with its children, and what it printed."""

    seconds: float
    cpu_seconds: float
    megabytes: float
    printed: str


def time_call(work, budget=2.0):
    """The result of `work()`, and its median processor time in up to 15 runs or `budget` s."""
    times = []
    while len(times) < 15 and sum(times) < budget:
        began = time.process_time()
        result = work()
        times.append(time.process_time() - began)
    return result, median(times)


def time_command(command, folder=None, checkout=None):
    """Run a command in a new process, with the package of `checkout` if one is given."""
    environment = os.environ | ({"PYTHONPATH": str(checkout / "src")} if checkout else {})
    launcher = [sys.executable, "-S", "-c", _LAUNCHER, *command]
    done = subprocess.run(launcher, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-3000:]
    return Usage(*map(float, done.stderr.split()), done.stdout)


def print_heading(*names):
    """Begin a Markdown table."""
    print_row(*names)
    print("|---" * len(names) + "|")


def print_row(*cells):
    """Print a table's row, with numbers to three digits and None as an empty cell."""
    texts = (f"{float(f'{cell:.3g}'):g}" if isinstance(cell, float) else cell for cell in cells)
    print("|", " | ".join("" if text is None else str(text) for text in texts), "|", flush=True)

"""The time and memory of `physiohmm ecg`, beside NeuroKit2's `ecg_process`. It needs Linux.

    uv run --group peers python tests/benchmarks/holter.py DATA [hour] [day]

DATA holds the folder mitdb. The ECGs are its half-hour records of lead MLII, one after the other.
Each program runs in a new process. Our time covers the imports, reading, and writing every file.
NeuroKit2's covers the call alone, and is also given with its imports.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from physiohmm.io.recordings import list_channels, read_recording

RATE = 360
NEUROKIT = f"""
import sys, time
import neurokit2, numpy
ecg = numpy.fromfile(sys.argv[1], "<i2") / 1000
start = time.perf_counter()
neurokit2.ecg_process(ecg, sampling_rate={RATE})
print(time.perf_counter() - start)
"""


def write_ecg(data, folder, hours):
    headers = [h for h in sorted(data.glob("mitdb/*.hea")) if "MLII" in list_channels(h).names]
    leads = [read_recording(header, ecg="MLII").ecg[0] for header in headers[: 2 * hours]]
    samples = np.concatenate([lead.samples.astype("<i2") for lead in leads])
    np.resize(samples, count := hours * 3600 * RATE).tofile(folder / "ecg.dat")
    (folder / "ecg.hea").write_text(f"ecg 1 {RATE} {count}\necg.dat 16 1000/mV 16 0 0 0 0 MLII\n")


def timed(name, command):
    """The seconds that a command took, and what it printed."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    assert status == 0, printed
    print(
        f"{name}: {seconds:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of CPU, "
        f"peak memory {usage.ru_maxrss * 1024 / 1e6:.0f} MB"
    )
    return seconds, printed


def measure(data, hours, peer):
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_ecg(data, folder, hours)
        command = [Path(sys.executable).with_name("physiohmm"), "ecg", folder / "ecg.hea"]
        ours, _ = timed(f"physiohmm ecg, {hours} h", [*command, "--out", folder / "out"])
        if peer:
            whole, call = timed(f"NeuroKit2, {hours} h", [peer, "-c", NEUROKIT, folder / "ecg.dat"])
            print(
                f"ecg_process alone: {float(call):.1f} s, {float(call) / ours:.1f} times as long "
                f"as ours; {whole / ours:.1f} times with its imports"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=["hour", "day"])
    parser.add_argument("--peer", default=sys.executable, help="a Python that has NeuroKit2")
    options = parser.parse_args()
    if "hour" in options.parts:
        measure(options.data, 1, options.peer)
    if "day" in options.parts:
        measure(options.data, 24, None)

"""Time and peak memory of loading and measuring 20 synthetic channels at 256 Hz, for 18 and 72 h.

    uv run python tests/benchmarks/long_recording.py

It needs 8 GB of temporary disk space.
"""

import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import edfio
import numpy as np
import yaml
from scipy.signal import resample_poly

from physiohmm.datasets.synthetic_sleep import sample_stages
from physiohmm.datasets.synthetic_sleep_signals import Night, Sleeper

NAMES = [f"E{number}" for number in range(20)]
RECORD_COUNT = slice(236, 244)


def write_recording(path, hours):
    """One hour, repeated, so that the whole is never in memory."""
    rng = np.random.default_rng(0)
    night = Night(sample_stages(120, rng), Sleeper.draw(rng), rng)
    leads = resample_poly([*[night.eeg] * 16, *[night.eog] * 2, *[night.emg] * 2], 64, 25, axis=1)
    signals = [
        edfio.EdfSignal(samples, 256, label=name, physical_dimension="uV")
        for name, samples in zip(NAMES, leads, strict=True)
    ]
    hour = edfio.Edf(signals)
    content, size = hour.to_bytes(), hour.bytes_in_header_record
    header = bytearray(content[:size])
    header[RECORD_COUNT] = f"{hours * hour.num_data_records:<8}".encode()
    with path.open("wb") as file:
        file.writelines([header, *[content[size:]] * hours])


def measure(folder, hours):
    write_recording(folder / "long.edf", hours)
    (folder / "samples.tsv").write_text("recording\tsignal\nlong\tlong.edf\n")
    study = {"task": "sleep", "samples": "samples.tsv", "results": "out"}
    study |= {"eeg": NAMES[:16], "eog": NAMES[16:18], "emg": NAMES[18:]}
    study |= {"models": {"free": {"kind": "discrete"}}}
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    command = [Path(sys.executable).with_name("physiohmm"), "run", "study.yaml"]
    subprocess.run([*command, "--until", "features"], cwd=folder, check=True, capture_output=True)
    for rule in ("load", "features"):
        (log,) = folder.glob(f"out/logs/{rule}/*.log")
        assert re.search("long: (read|extracted)", log.read_text())
        print(f"{hours} h, {rule}: {log.read_text().splitlines()[-1]}", flush=True)


if __name__ == "__main__":
    for hours in (18, 72):
        with TemporaryDirectory() as scratch:
            measure(Path(scratch), hours)

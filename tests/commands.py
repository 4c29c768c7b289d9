"""Running the commands that users type."""

import subprocess
import sys
from pathlib import Path

from physiohmm.pipeline.launcher import root

BIN = Path(sys.executable).parent
SNAKEMAKE = [BIN / "snakemake", "--snakefile", root() / "Snakefile", "--cores", "2"]
RUN = [BIN / "physiohmm", "run"]


def call(command, folder, *, succeeds=True):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=800)
    output = done.stdout + done.stderr
    assert (done.returncode == 0) == succeeds, output
    return output

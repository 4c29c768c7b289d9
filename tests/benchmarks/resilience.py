"""The demo's bytes on one core, on two, after ten kills at seeded moments, and on Slurm.

    uv run --extra slurm python tests/benchmarks/resilience.py [kills] [slurm]

Slurm needs root and the packages that tests/pipeline/one_node_slurm.sh names.
"""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1]))

from cohorts import published

RUN = [Path(sys.executable).with_name("physiohmm"), "run"]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
SLURM = [
    *("bash", Path(__file__).parents[1] / "pipeline/one_node_slurm.sh", *RUN, "--profile", "slurm"),
    *("--slurm-status-command", "squeue", "--slurm-init-seconds-before-status-checks", "2"),
    *("--seconds-between-status-checks", "2", "--config", "jobs_per_fold=2"),
]


def demo(command, kills=()):
    with TemporaryDirectory() as folder:
        for moment in kills:
            with subprocess.Popen(command, cwd=folder, start_new_session=True, **QUIET) as run:
                time.sleep(moment)
                assert run.poll() is None, "the run ended before it could be killed"
                os.killpg(run.pid, signal.SIGKILL)
            done = [
                log for log in Path(folder).glob("**/logs/**/*.log") if "Done" in log.read_text()
            ]
            print(f"killed with {len(done)} steps done")
        began = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, **QUIET)
        return published(Path(folder, "results/demo")), time.perf_counter() - began


def main(wanted):
    expected, seconds = demo([*RUN, "--cores", "2"])
    print(f"two cores: {len(expected)} files in {seconds:.0f} s", flush=True)
    if "kills" in wanted:
        moments = random.Random(0)
        kills = [moments.uniform(0.1, 0.3) * seconds for _ in range(10)]
        assert demo([*RUN, "--cores", "1"], kills)[0] == expected
        print("one core, killed ten times: the same bytes", flush=True)
    if "slurm" in wanted:
        assert demo(SLURM)[0] == expected
        print("Slurm: the same bytes")


if __name__ == "__main__":
    main(sys.argv[1:] or ["kills", "slurm"])

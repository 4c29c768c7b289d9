"""Time each feature through the library, the commands and a study, beside its peer. Needs Linux.

    uv run --group peers python tests/benchmarks/speed DATA [PART ...] [--before CHECKOUT]

DATA has a folder for each public data set. With `--before`, the commands and studies are also timed
with the code of another checkout, in the same run.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import core_speed
import ecg_speed
import sleep_speed
from threadpoolctl import threadpool_limits
from timing import Setup

PARTS = core_speed.PARTS | sleep_speed.PARTS | ecg_speed.PARTS


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--before", type=Path, help="another checkout of physiohmm")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part called {', '.join(sorted(unknown))}")
    before = options.before and options.before.resolve()
    for name in options.parts or PARTS:
        print(f"\n## {name}\n", flush=True)
        with TemporaryDirectory() as scratch, threadpool_limits(1):
            PARTS[name](Setup(options.data.resolve(), Path(scratch), before))


main()

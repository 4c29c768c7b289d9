"""The `physiohmm` command. Each subcommand imports what it needs, so that `--help` is quick."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from physiohmm.errors import InputError
from physiohmm.version import __version__


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    try:
        if arguments[:1] == ["run"] and not {"-h", "--help"} & set(arguments):
            return _run(arguments[1:])
        options = parser.parse_args(arguments)
        return int(options.command(options))
    except (InputError, OSError) as error:
        print(f"physiohmm: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("physiohmm: interrupted", file=sys.stderr)
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "physiohmm", description="Sleep and ECG experiments with hidden Markov models."
    )
    parser.add_argument("--version", action="version", version=f"physiohmm {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    run = commands.add_parser(
        "run",
        help="run a study, or the demo",
        usage="physiohmm run [STUDY.yaml] [--verbose] [Snakemake's options and targets]",
        epilog="Other options go to Snakemake, such as --cores 4, --dry-run or --profile slurm.",
    )
    run.add_argument(
        "study", nargs="?", help="a study file, or a bundled one's name; else the demo"
    )
    run.add_argument(
        "--verbose", action="store_true", help="show Snakemake's output; twice, its debugging too"
    )

    check = commands.add_parser("check", help="read every file of a study, and list all faults")
    check.add_argument("study", type=Path)
    check.set_defaults(command=_check)

    init = commands.add_parser("init", help="propose a sample sheet and a study for a folder")
    init.add_argument("folder", type=Path, help="where the recordings and hypnograms are")
    init.add_argument("--into", type=Path, default=Path(), help="where to write (default: here)")
    init.set_defaults(command=_init)

    stage = commands.add_parser("stage", help="stage one night with the built-in model")
    stage.add_argument("recording", type=Path)
    stage.add_argument("--eeg", required=True, metavar="CHANNEL", help="such as C4-M1")
    stage.add_argument("--out", type=Path, help="a folder (default: RECORDING-staged, here)")
    stage.add_argument("--seed", type=int, default=0, help="for the sampled paths (default: 0)")
    stage.add_argument("--decoder", choices=["posterior", "viterbi"], default="posterior")
    for when in ("off", "on"):
        stage.add_argument(
            f"--lights-{when}", type=float, metavar="SECONDS", help="from the recording's start"
        )
    stage.set_defaults(command=_stage)
    return parser


def _run(arguments: list[str]) -> int:
    from physiohmm.cli.run import run

    return run(arguments)


def _check(options: argparse.Namespace) -> int:
    from physiohmm.cli.check import check

    return check(options.study)


def _init(options: argparse.Namespace) -> int:
    from physiohmm.datasets.discovery import write_starter

    print(*write_starter(options.folder, options.into), sep="\n")
    return 0


def _stage(options: argparse.Namespace) -> int:
    from physiohmm.cli.stage import stage_file

    folder = options.out or Path(f"{options.recording.stem}-staged")
    lights = options.lights_off, options.lights_on
    lines = stage_file(
        options.recording, options.eeg, folder, options.decoder, lights, options.seed
    )
    print(*lines, sep="\n")
    return 0

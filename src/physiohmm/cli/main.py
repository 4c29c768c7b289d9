"""The `physiohmm` command. Each subcommand imports what it needs, so that `--help` is quick."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from physiohmm.errors import InputError
from physiohmm.pipeline.startup import tune_memory
from physiohmm.version import __version__

_ROLES = ("eeg", "eog", "emg", "ecg")  # Those of a Recording, whose import would load NumPy.


def main(arguments: Sequence[str] | None = None) -> int:
    tune_memory()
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

    stage = commands.add_parser("stage", help="stage nights, and apply your corrections")
    stage.add_argument(
        "recordings", nargs="+", type=Path, metavar="RECORDING", help="files, or a folder of them"
    )
    for role in _ROLES:
        stage.add_argument(
            f"--{role}",
            action="append",
            default=[],
            metavar="CHANNEL",
            help="such as C4-M1; repeat the option for more channels" if role == "eeg" else None,
        )
    stage.add_argument("--model", type=Path, help="a model.npz (default: the built-in model)")
    stage.add_argument(
        "--with",
        dest="with_stager",
        type=str.casefold,
        choices=["yasa"],
        help="fuse the model with YASA",
    )
    stage.add_argument(
        "--corrections",
        type=Path,
        metavar="FILE",
        help="your stages for some epochs: a table, EDF+, or an edited hypnogram.tsv or its folder",
    )
    stage.add_argument("--out", type=Path, help="a folder (default: RECORDING-staged, here)")
    stage.add_argument("--cores", type=int, help="nights to stage at once (default: all cores)")
    stage.add_argument("--seed", type=int, default=0, help="for the sampled paths (default: 0)")
    stage.add_argument(
        "--decoder", choices=["posterior", "viterbi"], help="(default: the model's own)"
    )
    for when in ("off", "on"):
        stage.add_argument(
            f"--lights-{when}", type=float, metavar="SECONDS", help="from the recording's start"
        )
    stage.set_defaults(command=_stage)

    ecg = commands.add_parser("ecg", help="find an ECG's beats, intervals, HRV and AF")
    ecg.add_argument("file", type=Path, help="a recording, beat times or RR intervals")
    ecg.add_argument("--ecg", metavar="CHANNEL", help="(default: the only lead, or lead II)")
    ecg.add_argument("--overnight", action="store_true", help="look for sleep apnea too")
    ecg.add_argument("--out", type=Path, help="a folder (default: FILE-ecg, here)")
    ecg.set_defaults(command=_ecg)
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
    # A night's arrays are too small for threads to pay. Any workers inherit this.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    from physiohmm.cli.stage import Options, stage_file

    channels = {role: names for role in _ROLES if (names := getattr(options, role))}
    if not (options.eeg or (options.model and channels)):
        raise InputError("name the channel to stage from, as in --eeg C4-M1")
    lights = options.lights_off, options.lights_on
    shared = Options(
        channels, options.model, options.decoder, lights, options.seed, options.with_stager
    )
    first, *others = sources = [path.expanduser() for path in options.recordings]
    if others or first.is_dir():
        from physiohmm.cli.stage_many import stage_many

        folder = Path("staged" if others else f"{first.resolve().name}-staged")
        return stage_many(
            sources, options.out or folder, shared, options.corrections, options.cores
        )
    folder = options.out or Path(f"{first.stem}-staged")
    print(*stage_file(first, folder, shared, options.corrections), sep="\n")
    return 0


def _ecg(options: argparse.Namespace) -> int:
    from physiohmm.cli.ecg import analyse_file

    folder = options.out or Path(f"{options.file.stem}-ecg")
    print(*analyse_file(options.file, folder, options.ecg, options.overnight), sep="\n")
    return 0

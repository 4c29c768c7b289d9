"""Starting Snakemake on the bundled workflow, with defaults that suit it."""

import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from physiohmm.errors import InputError

STUDY_FILE = "study_file"


def root() -> Path:
    """The folder of the Snakefile: inside the installed package, or the checkout."""
    package = Path(__file__).parents[1]
    return package / "bundle" if (package / "bundle").is_dir() else package.parents[1]


def name_python_for_the_shell() -> None:
    """Snakemake pastes `sys.executable` into shell commands unquoted, so a space would break it."""
    if shlex.quote(sys.executable) != sys.executable:
        folder, sys.executable = os.path.split(sys.executable)
        os.environ["PATH"] = os.pathsep.join([folder, *os.get_exec_path()])


def find_study(study: Path) -> Path:
    bundled = {path.stem: path for path in sorted((root() / "config").glob("*.yaml"))}
    if study.is_file() or str(study) in bundled:
        return study if study.is_file() else bundled[str(study)]
    raise InputError(f"{study}: no such file. The bundled studies are {', '.join(bundled)}")


def launch(study: Path | None, options: Sequence[str]) -> NoReturn:
    profiles, options = root() / "workflow" / "profiles", list(options)
    for position, option in enumerate(options[:-1]):
        name = options[position + 1]
        if option == "--profile" and not Path(name).exists() and (profiles / name).is_dir():
            options[position + 1] = str(profiles / name)
    if study:
        # We read the file ourselves, since Snakemake takes only UTF-8 and words its errors badly.
        setting = f"{STUDY_FILE}={find_study(study).absolute()}"
        if "--config" not in options:
            options.append("--config")
        options.insert(options.index("--config") + 1, setting)
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(root() / "Snakefile")]
    # Of several profiles the last wins, so that the user's overrides ours.
    command += ["--profile", str(profiles / "local"), *options]
    os.execv(sys.executable, command)  # Signals then reach Snakemake itself.

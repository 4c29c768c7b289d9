"""Where the bundled workflow, studies and profiles are."""

import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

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


def bundled_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted((root() / "config").glob("*.yaml"))}


def find_study(study: Path) -> Path:
    bundled = bundled_studies()
    if study.is_file() or str(study) in bundled:
        return study if study.is_file() else bundled[str(study)]
    raise InputError(f"{study}: no such file. The bundled studies are {', '.join(bundled)}")


def find_profiles(names: Sequence[str]) -> list[str]:
    """What to give Snakemake for these `--profile` values. Of several profiles the last wins."""
    if not names and (variable := os.environ.get("SNAKEMAKE_PROFILE")):
        names = [variable]
    if "none" in names:
        return list(names)
    return [str(root() / "workflow" / "profiles" / "local"), *map(_find_profile, names)]


def _find_profile(name: str) -> str:
    """The user's profile of this name, wherever Snakemake looks for one; else ours."""
    from snakemake.cli import get_profile_dir
    from snakemake.common import get_appdirs

    folders, ours = get_appdirs(), root() / "workflow" / "profiles"
    # By full path: given a name, Snakemake stops at any folder of that name here, even of logs.
    for folder in (Path.cwd(), folders.user_config_dir, folders.site_config_dir, ours):
        if get_profile_dir(path := str(Path(folder, Path(name).expanduser()))):
            return path
    raise InputError(
        f"no profile {name!r} here, in {folders.user_config_dir} or in {folders.site_config_dir}"
    )

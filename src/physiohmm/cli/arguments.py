"""From the words after `physiohmm run` to Snakemake's options: the study, targets and profiles."""

import argparse
import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from snakemake.cli import ExecutorPluginRegistry, get_argument_parser, parse_args

from physiohmm.errors import InputError
from physiohmm.pipeline.launcher import (
    STUDY_FILE,
    bundled_studies,
    find_profiles,
    find_study,
    root,
)
from physiohmm.pipeline.study_file import read_settings
from physiohmm.pipeline.workflow import STUDY_SETTINGS
from physiohmm.wording import listed

_TAKE_TARGETS = {"forcerun", "prioritize", "until", "omit_from", "allowed_rules"}


@dataclass(frozen=True)
class Command:
    """What `physiohmm run` was asked. `parser` and `options` are Snakemake's."""

    parser: argparse.ArgumentParser
    options: argparse.Namespace
    is_verbose: bool
    is_quiet: bool


@dataclass
class _Option:
    """An option as it was typed. `name` is the attribute that Snakemake stores it in."""

    name: str
    flag: str
    nargs: int | str | None
    values: list[str]

    def words(self) -> list[str]:
        if self.nargs is None:
            return [f"{self.flag}={self.values[0]}"]
        return [self.flag, *self.values]

    def spare_values(self) -> list[str]:
        """The values that the option can do without, so that one of them may be the study."""
        return {"*": self.values, "?": self.values, "+": self.values[1:]}.get(str(self.nargs), [])


class _Record(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, flag: str | None = None) -> None:
        values = [values] if isinstance(values, str) else list(values or [])
        namespace.typed.append(_Option(self.dest, str(flag), self.nargs, values))


def parse_command(arguments: Sequence[str]) -> Command:
    """Read the arguments, among which the study may stand anywhere."""
    typed, targets = _split(list(arguments))
    study = _take_study(typed, targets)
    # The first --verbose is ours. A second is Snakemake's, which adds its debugging messages.
    verbose = [option for option in typed if option.name == "verbose"]
    passed = [option for option in typed if option.name not in ("profile", "verbose")] + verbose[1:]
    words = [f"--snakefile={root() / 'Snakefile'}"]
    words += [f"--profile={profile}" for profile in find_profiles(_values(typed, "profile"))]
    words += [word for option in passed for word in option.words()]
    with _usage_as_one_line():
        parser, options = parse_args([*words, "--", *targets] if targets else words)
    if study:
        # We read the file ourselves, since Snakemake takes only UTF-8 and words its errors badly.
        quoted = json.dumps(str(study.absolute()), ensure_ascii=False)
        options.config = [*(options.config or []), f"{STUDY_FILE}={quoted}"]
    if targets:
        options.targets = _respelt_targets(options, study)
    executor = ExecutorPluginRegistry().get_plugin(options.executor or "local")
    if executor.common_settings.local_exec and options.cores is None and options.jobs is None:
        options.cores = parser.parse_args(["--cores", "all"]).cores
    return Command(parser, options, bool(verbose), any(option.name == "quiet" for option in typed))


def _split(arguments: list[str]) -> tuple[list[_Option], list[str]]:
    """The options and the other words, by a copy of Snakemake's parser that checks no value."""
    parser, flags = argparse.ArgumentParser(add_help=False), []
    for action in get_argument_parser()._actions:
        if action.option_strings:
            flags += action.option_strings
            parser.add_argument(
                *action.option_strings, dest=action.dest, nargs=action.nargs, action=_Record
            )
    with _usage_as_one_line():
        namespace, others = parser.parse_known_args(arguments, argparse.Namespace(typed=[]))
    words = [word for word in others if word != "--"]
    if unknown := next((word for word in words if word.startswith("-")), None):
        close = get_close_matches(unknown.partition("=")[0], flags, 1, cutoff=0.75)
        hint = f"Did you mean {close[0]}?" if close else "`snakemake --help` lists them."
        raise InputError(f"unknown option {unknown}. {hint}")
    return namespace.typed, words


def _take_study(typed: list[_Option], targets: list[str]) -> Path | None:
    """Remove the study from the other words, or from an option that has swallowed it."""
    bundled = bundled_studies()

    def is_study(word: str, option: str = "") -> bool:
        is_yaml = word.casefold().endswith((".yaml", ".yml"))
        is_value = option == "configfile" or (bool(option) and "=" in word)
        return word in bundled or (is_yaml and not is_value)

    places = [(word, targets) for word in targets if is_study(word)]
    for option in typed:
        spare = option.spare_values()
        places += [(word, option.values) for word in spare if is_study(word, option.name)]
    settings = {entry.partition("=")[0]: entry for entry in _values(typed, "config")}
    is_configured = _values(typed, "configfile") or settings.keys() & {STUDY_FILE, *STUDY_SETTINGS}
    if not places and not is_configured:
        # The demo would run, so a word that cannot be its target is a study, perhaps misspelt.
        lists = [targets, *(option.values for option in typed if option.name in _TAKE_TARGETS)]
        results = settings.get("results", "").partition("=")[2] or "results"
        places = [(w, words) for words in lists for w in words if not _is_target(w, results)][:1]
    studies = [word for word, _ in places]
    if STUDY_FILE in settings:
        studies.append(settings[STUDY_FILE])
    if len(studies) > 1:
        raise InputError(f"give one study at a time, not {listed(studies)}")
    for word, words in places:
        words.remove(word)
        return find_study(Path(word))
    return None


def _respelt_targets(options: argparse.Namespace, study: Path | None) -> list[str]:
    """Snakemake matches a path only if it is spelt like `results`, be that absolute or relative."""
    settings = read_settings(study) if study else {}
    for file in options.configfile or ():
        settings |= read_settings(Path(file))
    for entry in options.config or ():
        name, _, value = entry.partition("=")
        settings[name] = value
    results = Path(str(settings.get("results") or "results")).expanduser()
    start = Path(options.directory or "")
    folder = (start / results).resolve()
    paths = {target: (start / target).resolve() for target in options.targets}
    return [
        str(results / path.relative_to(folder)) if folder in path.parents and "/" in word else word
        for word, path in paths.items()
    ]


def _is_target(word: str, results: str) -> bool:
    """Whether this is the name of a rule, or a path in the results folder."""
    sources = [root() / "Snakefile", *root().glob("workflow/rules/*.smk")]
    text = "".join(path.read_text("utf-8") for path in sources)
    rules = re.findall(r"^rule (\w+):", text, re.MULTILINE)
    return word in rules or Path(word).absolute().is_relative_to(Path(results).absolute())


def _values(typed: list[_Option], name: str) -> list[str]:
    return [value for option in typed if option.name == name for value in option.values]


@contextmanager
def _usage_as_one_line() -> Iterator[None]:
    """argparse puts over a hundred lines of Snakemake's usage before its error."""
    with redirect_stderr(io.StringIO()) as printed:
        try:
            yield
        except SystemExit as stop:
            if not stop.code:
                raise
            message = printed.getvalue().rpartition("error: ")[2]
            raise InputError(" ".join(message.split())) from None
        except Exception as error:  # Snakemake's checks of values raise errors of many types.
            message = " ".join(str(error).split())
            raise InputError(f"Snakemake refused an option or a profile: {message}") from error

"""From a study file to checked settings, or to a message that says what to change."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from physiohmm.errors import InputError
from physiohmm.io.files import read_text
from physiohmm.io.limits import MAX_STUDY_BYTES, MAX_STUDY_DEPTH, MAX_STUDY_VALUES, check_count
from physiohmm.models.designs import AnyDesign
from physiohmm.pipeline.settings import DatasetChoice, Study

DESIGNS = {design.model_fields["kind"].default: design for design in get_args(AnyDesign)}


class _StrictLoader(yaml.SafeLoader):
    """Plain YAML keeps the last of two equal keys, and reads the name 010 as the number 8."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        value = super().construct_object(node, deep)
        return node.value if type(value) in (int, float) and str(value) != node.value else value

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(
                    None, None, f"`{key.value}` is set twice", key.start_mark
                )
            seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_settings(path: Path) -> dict[str, Any]:
    """The file's settings, not yet checked."""
    text = read_text(path, MAX_STUDY_BYTES)
    try:
        _check_size(path, text)
        values = yaml.load(text, _StrictLoader)
    except InputError:
        raise
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise InputError(f"{path}, line {line}: {error.problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path}: not valid YAML ({str(error).splitlines()[0]})") from None
    if not isinstance(values, dict):
        raise InputError(f"{path}: a study holds settings such as `task: sleep`, one on each line")
    return values


def _check_size(path: Path, text: str) -> None:
    """Count the values as they would be once every alias is expanded, before any is built."""
    total, sizes = 0, dict[str | None, int]()
    opened: list[tuple[str | None, int]] = []  # Each open collection's anchor, and `total` there.
    for event in yaml.parse(text, yaml.SafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
            sizes[event.anchor] = MAX_STUDY_VALUES  # An alias inside its own anchor has no end.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = total - before
        total += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        check_count(path, len(opened), MAX_STUDY_DEPTH, "levels of nesting")
        check_count(path, total, MAX_STUDY_VALUES, "values, with aliases expanded,")


def checked(values: Mapping[str, Any], source: object) -> Study:
    """Raises InputError with every fault at once."""
    try:
        return Study.model_validate(values)
    except ValidationError as error:
        # A setting that may take several forms fails once for each; the first says enough.
        faults = {_place(fault): _explained(fault) for fault in reversed(error.errors())}
        lines = [": ".join(filter(None, [str(source), *pair])) for pair in faults.items()]
        raise InputError("\n".join(reversed(lines))) from None


def _place(fault: ErrorDetails) -> str:
    steps = fault["loc"]
    kept = (
        steps[:2] + steps[3:4]
        if steps[:1] == ("models",)
        else steps[: 1 + (steps[:1] == ("dataset",))]
    )
    return ".".join(map(str, kept))


def _explained(fault: ErrorDetails) -> str:
    steps = fault["loc"]
    match fault["type"]:
        case "extra_forbidden":
            owner = DESIGNS[steps[2]] if len(steps) > 2 else DatasetChoice if steps[1:] else Study
            return f"unknown setting. {suggestion(str(steps[-1]), list(owner.model_fields))}"
        case "union_tag_invalid":
            return f"unknown kind. {suggestion(fault['ctx']['tag'], list(DESIGNS))}"
        case "union_tag_not_found" | "model_attributes_type":
            return f"needs a `kind`, as in {{kind: discrete}}; one of {', '.join(DESIGNS)}"
        case "missing":
            return "is required"
        case "value_error":
            return str(fault["ctx"]["error"])
    return f"{fault['msg'].removeprefix('Input ')}, not {str(fault['input'])[:60]!r}"


def suggestion(typed: str, known: list[str]) -> str:
    close = get_close_matches(typed.casefold(), known, 1)
    return f"Did you mean `{close[0]}`?" if close else f"Choose from {', '.join(known)}."

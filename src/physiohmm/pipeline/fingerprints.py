"""Short keys for the code that each step runs."""

import json
from collections.abc import Iterable
from functools import cache
from hashlib import file_digest, sha256
from importlib.metadata import version
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
LIBRARIES = (
    *("numpy", "scipy", "scikit-learn", "lightgbm", "skops", "pandas", "pyarrow"),
    *("mne", "wfdb", "edfio", "openpyxl", "pymatreader"),
)

_WRITERS = "-io/atomic -io/exports -io/ledger -io/migration -io/wfdb_annotations"
_MODELS = (
    "markov quantization models signals evaluation/matching tasks/base tasks/predictor "
    "tasks/trained tasks/training {task} -{task}/report"
)
# The starts of the paths that each step runs, beyond its own module. A minus takes some out again.
# A step also reruns after those before it, so their code is not repeated.
_CODE = {
    "fetch": "datasets markov/chain",
    "load": f"io {_WRITERS} signals evaluation/matching tasks/base pipeline/steps/features "
    "evaluation/scorers evaluation/spans tasks/settings tasks/tabular "
    "measures/heartbeats measures/irregularity measures/rr_screening "
    "{task} -{task}/model -{task}/report -{task}/scoring",
    "annotate": "",
    "audit": "measures/lights models/settings {task} -{task}/report",
    "quantize": f"{_MODELS} evaluation/splits evaluation/recurrence evaluation/agreement "
    "pipeline/cohort pipeline/familiarity pipeline/steps/train pipeline/steps/select "
    "pipeline/steps/fit",
    "stager": "models/settings pipeline/cohort {task}/models/yasa_stager "
    "{task}/models/stager_kinds",
    "assemble": f"{_MODELS} evaluation/agreement io/migration pipeline/cohort pipeline/familiarity",
    "decode": f"{_MODELS} io/migration pipeline/cohort pipeline/familiarity",
    "evaluate": "evaluation measures/night measures/statistics tasks/unusable io/exports "
    "io/wfdb_annotations",
    "measure": f"{_MODELS} evaluation measures io/exports io/migration pipeline/cohort",
    "report": "reporting wording {task}/report",
}


def key(*parts: object) -> str:
    """Twelve hexadecimal digits that depend on the parts, which must print alike in every run."""
    return sha256(json.dumps(parts, default=str).encode()).hexdigest()[:12]


def checksum(path: Path | str) -> str:
    """A file's SHA-256."""
    with Path(path).open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def step_modules(step: str, task: str) -> list[str]:
    """The modules whose code enters a step's key, as paths within the package."""
    places = f"{_CODE[step]} pipeline/steps/{step}".format(task=f"tasks/{task}").split()
    return [
        module
        for module in _modules()
        if module.startswith(tuple(places))
        and not any(module.startswith(place[1:]) for place in places if place[0] == "-")
    ]


def code_key(modules: Iterable[str] | None = None) -> str:
    """The SHA-256 of these modules, or of all."""
    sums = map(_module_checksum, _modules() if modules is None else modules)
    return sha256("".join(sums).encode()).hexdigest()


@cache
def versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


@cache
def _modules() -> list[str]:
    files = (file.relative_to(PACKAGE) for file in PACKAGE.rglob("*"))
    kept = (f for f in files if f.suffix in (".py", ".html", ".npz") and f.parts[0] != "bundle")
    return sorted(file.as_posix() for file in kept)


@cache
def _module_checksum(module: str) -> str:
    return checksum(PACKAGE / module)

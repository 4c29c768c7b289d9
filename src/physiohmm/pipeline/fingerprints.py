"""Short keys for everything that a result depends on.

A job's files are named after the key of its settings, code and inputs. So a changed study asks for
new files, and an old result cannot be taken for a current one, whatever Snakemake remembers.
"""

import json
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

import physiohmm

LIBRARIES = (
    "numpy",
    "scipy",
    "scikit-learn",
    "lightgbm",
    "mne",
    "wfdb",
    "pyarrow",
    "edfio",
    "openpyxl",
    "pymatreader",
)

_MODELS = "markov quantization models signals tasks/{task} {shared}"
_SHARED = "tasks/base.py tasks/unusable.py evaluation/matching.py"
_CODE = {
    "fetch": "datasets markov/chain.py",
    "load": "io signals/recording.py signals/sketches.py signals/table.py "
    "pipeline/tasks.py tasks/sleep/stages.py",
    "features": "signals {features} {shared}",
    "annotate": "io pipeline/tasks.py",
    "audit": "tasks/sleep/builtin.py tasks/sleep/statistics.py",
    "quantize": f"{_MODELS} pipeline/selection.py pipeline/cohort.py pipeline/jobs.py",
    "train": "",
    "select": "",
    "decode": f"{_MODELS} pipeline/tasks.py",
    "evaluate": "evaluation",
    "report": "reporting",
}


def key(*parts: object) -> str:
    return sha256(json.dumps(parts, default=str).encode()).hexdigest()[:12]


def code_key(step: str, task: str) -> str:
    """The code that a step runs, beyond what the steps before it cover."""
    features = "tasks/sleep/features" if task == "sleep" else f"tasks/{task}"
    places = _CODE[step].format(task=task, features=features, shared=_SHARED).split()
    return key([_digest(place) for place in [*places, f"pipeline/steps/{step}.py"]], versions())


@cache
def versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


def package_key(place: str = ".") -> str:
    return _digest(place)


def file_key(path: Path) -> tuple[str, int, int, int]:
    """Reading every recording to plan a study would take too long, so size and times stand in.

    A copy can keep a file's modification time, but not the time of its last change of status.
    """
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns


@cache
def _digest(place: str) -> str:
    root = Path(physiohmm.__file__).parent / place
    files = [root] if root.is_file() else sorted(root.rglob("*"))
    source = (
        f
        for f in files
        if f.is_file() and not {"__pycache__", "bundle"} & set(f.relative_to(root).parts)
    )
    return sha256(b"".join(file.read_bytes() for file in source)).hexdigest()

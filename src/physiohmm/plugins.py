"""A user's own features, emission families and classifiers."""

import ast
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import ArrayLike

from physiohmm.arrays import Floats
from physiohmm.errors import InputError, plugin_faults
from physiohmm.models.settings import ModelSettings, register_kind
from physiohmm.registry import Registry
from physiohmm.signals.recording import ROLES

if TYPE_CHECKING:
    from physiohmm.tasks.sleep.features.sets import FeatureFunction


_loaded: set[Path] = set()


def load_plugins(*paths: Path | str) -> None:
    """Run Python files that register features or kinds of model, as `plugins` does in a study.

    A model that uses a plug-in's kind can be opened only after this. A plug-in may import the
    modules that lie beside it.

    Parameters
    ----------
    *paths : path
        Files of your own. They are code, so load only those that you trust.
    """
    for path in (Path(path).expanduser().absolute() for path in paths):
        if path.suffix != ".py" or not path.is_file():
            raise InputError(f"{path}: no such Python file")
        before = {registry: dict(registry.entries) for registry in Registry.instances}
        _run(path)
        for registry in Registry.instances:
            for name in registry.added_by_users():
                if before.get(registry, {}).get(name) is not registry.entries[name]:
                    registry.plugins[name] = path


def plugin_files(path: Path) -> list[Path]:
    """A plug-in, the modules beside it that it imports, and the files that those name in quotes."""
    files = [path]
    for file in files:
        if file.suffix == ".py":
            files += sorted(set(_named_files(file, path.parent)) - set(files))
    return files


def _named_files(module: Path, folder: Path) -> Iterator[Path]:
    try:
        nodes = list(ast.walk(ast.parse(module.read_bytes())))
    except SyntaxError:  # Running the module will report it.
        return
    for node in nodes:
        match node:
            case ast.Import(names):
                imported = [alias.name for alias in names]
            case ast.ImportFrom(str(name)):
                imported = [name]
            case ast.Constant(str(text)):
                # Unlike Path.is_file, this takes text of any length.
                yield from filter(os.path.isfile, [folder / text, Path.cwd() / text])
                continue
            case _:
                continue
        for name in {name.partition(".")[0] for name in imported} - {"physiohmm"}:
            yield from [*folder.glob(f"{name}.py"), *folder.glob(f"{name}/**/*.py")]


def _run(path: Path) -> None:
    # Under its own name, its classes are the same as after `import my_lab`.
    name, files = re.sub(r"\W", "_", path.stem), set(map(str, plugin_files(path)))
    is_taken = name in sys.modules or find_spec(name) is not None
    if is_taken and not _is_plugin_module(name, path):
        name = f"plugin_{name}"
    for imported, module in list(sys.modules.items()):  # Its helpers may have been edited too.
        if imported != "__main__" and getattr(module, "__dict__", {}).get("__file__") in files:
            del sys.modules[imported]
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    _loaded.add(path)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    # Cached bytecode would miss an edit within the same second.
    writes_no_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        with plugin_faults(f"the plug-in {path.name}"):
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
    finally:
        sys.dont_write_bytecode = writes_no_bytecode


def _is_plugin_module(name: str, path: Path) -> bool:
    if name in sys.modules:
        return Path(getattr(sys.modules[name], "__file__", None) or "") in {path, *_loaded}
    spec = find_spec(name)
    return spec is not None and Path(spec.origin or "") in {path, *_loaded}


def register_feature[Function: FeatureFunction](
    name: str, role: str | Sequence[str] = "eeg", *, depends_on_gain: bool = True, version: int = 1
) -> Callable[[Function], Function]:
    """A decorator that adds a function to the sleep features of every channel of a role.

    The function gets `epochs`, an array of shape (epochs, samples) in microvolts, and `rate`, the
    channel's own sampling rate. It returns one number for each epoch, or a dict of several such
    columns. It sees only epochs with usable signal, some at a time.

    Parameters
    ----------
    name : str
        The column is named like ``eeg1_<name>``, or ``eeg1_<name>_<key>`` for a dict.
    role : str or sequence of str
        `eeg`, `eog`, `emg` or `ecg`.
    depends_on_gain : bool
        Whether the value changes with the amplifier's gain. If so, models see it only relative to
        the rest of its night.
    version : int
        Raise it when the feature changes its meaning, so that older models are refused.
    """
    from physiohmm.tasks.sleep.features.sets import FEATURE_SETS, FeatureSet, apply_to_epochs

    _check_name(name)
    roles, columns = (role,) if isinstance(role, str) else tuple(role), f"{name}(_.*)?"
    if not roles or not set(roles) <= set(ROLES):
        raise InputError(f"the role of a feature is one of {', '.join(ROLES)}, not {role!r}")

    def register(function: Function) -> Function:
        extract = partial(apply_to_epochs, function, name)
        gain = columns if depends_on_gain else None
        FEATURE_SETS.add(name, FeatureSet(name, roles, extract, columns, gain, version), "")
        return function

    return register


def register_classifier(kind: str, classifier: Any) -> None:
    """Make a scikit-learn classifier a kind of model, for sleep stages and beat classes.

    It is trained on standardised features, and a Markov chain links its predictions.

    Parameters
    ----------
    kind : str
        What a study's `kind`, or `SleepStager`, calls it.
    classifier : scikit-learn estimator
        Unfitted, with `predict_proba`. A `random_state` left at None follows the study's seed.
    """
    from physiohmm.models.classifiers.scikit_learn import ScikitLearn

    template = classifier() if isinstance(classifier, type) else classifier
    if not hasattr(template, "predict_proba"):
        raise InputError(f"{type(template).__name__} is no classifier with `predict_proba`")
    if not hasattr(template, "get_params"):
        raise InputError(f"derive {type(template).__name__} from sklearn.base.BaseEstimator")
    _register(kind, ScikitLearn, template=template)


def register_emissions(
    kind: str,
    *,
    statistics: Callable[[Floats], ArrayLike],
    estimate: Callable[[Floats], ArrayLike],
    log_density: Callable[[Floats, Floats], ArrayLike],
) -> None:
    """Make a family of distributions a generative kind of model, trained by Baum-Welch.

    Parameters
    ----------
    kind : str
        What a study's `kind`, or `SleepStager`, calls it.
    statistics : callable
        From observations (n, features) to their sufficient statistics (n, statistics).
    estimate : callable
        From the mean (statistics,) of those in one state to that state's parameters, an array.
    log_density : callable
        From observations (n, features) and one state's parameters to log-densities (n,).
    """
    from physiohmm.models.emission_family import EmissionFamily, FamilyKind

    _register(kind, FamilyKind, family=EmissionFamily(statistics, estimate, log_density))


def _register(kind: str, base: type[ModelSettings], **class_variables: object) -> None:
    _check_name(kind)
    namespace = {"__module__": "", "__annotations__": {"kind": Literal[kind]}, "kind": kind}
    register_kind(type(base.__name__, (base,), namespace | class_variables))


def _check_name(name: object) -> None:
    if not (isinstance(name, str) and re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name)):
        raise InputError(f"first give a name of lower-case letters, digits, - and _, not {name!r}")

"""Sleep and ECG experiments with hidden Markov models.

Functions
---------
read_recording, sleep_features, read_hypnogram
    From files or MNE objects to DataFrames of features and stages.
stage
    A night's hypnogram and sleep statistics, by the built-in model or your own.
analyze_ecg
    An ECG's beats, intervals, HRV and atrial fibrillation, by the built-in models.
sleep_measures
    A scored night's sleep statistics, transitions, bouts and cycles.
load_model, load_results
    Open what a study wrote.
load_plugins, register_feature, register_classifier, register_emissions
    Add features and kinds of model.

Classes
-------
SleepStager
    Fit, apply and save a model of sleep stages.
SleepSimulator
    Fit Markov models to hypnograms, and simulate nights.

Modules
-------
markov
    Markov chains and HMMs for any data, such as `markov.fit_hmm`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from physiohmm.version import __version__

# Imported on first use, since every job of a study is a new process.
_MODULES = {
    "ECGAnalysis": "holter.results",
    "InputError": "errors",
    "Model": "api.model",
    "Results": "api.results",
    "SleepSimulator": "api.hypnograms",
    "SleepStager": "api.model",
    "StagedNight": "api.staging",
    "analyze_ecg": "api.ecg",
    "load_model": "api.loading",
    "load_plugins": "plugins",
    "load_results": "api.results",
    "read_hypnogram": "api.frames",
    "read_recording": "io.recordings",
    "register_classifier": "plugins",
    "register_emissions": "plugins",
    "register_feature": "plugins",
    "sleep_features": "api.frames",
    "sleep_measures": "api.hypnograms",
    "stage": "api.staging",
}
__all__ = [
    "ECGAnalysis",
    "InputError",
    "Model",
    "Results",
    "SleepSimulator",
    "SleepStager",
    "StagedNight",
    "__version__",
    "analyze_ecg",
    "load_model",
    "load_plugins",
    "load_results",
    "markov",
    "read_hypnogram",
    "read_recording",
    "register_classifier",
    "register_emissions",
    "register_feature",
    "sleep_features",
    "sleep_measures",
    "stage",
]

if TYPE_CHECKING:
    from physiohmm import markov
    from physiohmm.api.ecg import analyze_ecg
    from physiohmm.api.frames import read_hypnogram, sleep_features
    from physiohmm.api.hypnograms import SleepSimulator, sleep_measures
    from physiohmm.api.loading import load_model
    from physiohmm.api.model import Model, SleepStager
    from physiohmm.api.results import Results, load_results
    from physiohmm.api.staging import StagedNight, stage
    from physiohmm.errors import InputError
    from physiohmm.holter.results import ECGAnalysis
    from physiohmm.io.recordings import read_recording
    from physiohmm.plugins import (
        load_plugins,
        register_classifier,
        register_emissions,
        register_feature,
    )
else:

    def __getattr__(name):
        if name == "markov":
            return import_module("physiohmm.markov")
        if name in _MODULES:
            return getattr(import_module(f"physiohmm.{_MODULES[name]}"), name)
        raise AttributeError(f"module 'physiohmm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

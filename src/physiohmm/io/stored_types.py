"""The types that may be stored. Names and fields are the file format; modules may change."""

from physiohmm.io.stored_ecg_types import BY_MODULE as _ECG

_BY_MODULE = {
    "io.records": "Audit Entry Prepared StudyModel",
    "markov.bank": "Bank",
    "markov.chain": "MarkovChain",
    "markov.durations": "DurationHMM",
    "markov.emissions.autoregressive": "Autoregressive",
    "markov.emissions.categorical": "Categorical",
    "markov.emissions.mixture": "GaussianMixture",
    "markov.emissions.scale": "Scale",
    "markov.emissions.scores": "Scores",
    "markov.hmm": "HMM",
    "markov.mealy": "MealyHMM",
    "markov.stays": "StayLaw StayTable",
    "markov.training": "Run",
    "models.curves": "Curve",
    "models.encoder": "Encoder",
    "models.hybrid": "ScoredChain",
    "models.linear": "Discriminant",
    "models.network": "Network",
    "quantization.codebook": "Codebook",
    "quantization.projection": "Projection",
    "signals.marks": "Marks",
    "signals.recording": "Channel Recording",
    "signals.table": "FeatureTable",
    "tasks.base": "Example Outcome Prediction",
    "tasks.hypnograms.bouts": "BoutModel",
    "tasks.hypnograms.task": "HypnogramModels",
    "tasks.sleep.builtin": "BuiltinStager",
    "tasks.sleep.generative": "GenerativeStager NightEncoder",
    "tasks.sleep.hybrid": "HybridStager NightScaler Panel",
    "tasks.sleep.inputs": "Inputs",
    "tasks.sleep.novelty": "Novelty",
    **_ECG,
}
MODULES = {name: module for module, names in _BY_MODULE.items() for name in names.split()}

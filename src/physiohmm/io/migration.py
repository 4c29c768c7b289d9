"""Format 1 as format 2. This is the only module that knows the names of format 1.

It rewrites the tree in `index.json`, in which an object is `{"type": ..., "fields": {...}}`. The
core's types are the same in both formats.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

Node = dict[str, Any]
Unpack = Callable[[Any], Any]

_PARTS = {"tuple": ["P", "PQ", "QRS", "ST", "T", "TP"]}
_RENAMED = {"Marks": "Annotations", "WaveMarks": "WaveAnnotations", "Curve": "TrainingCurve"}
_MOVES_WITH_GAIN = re.compile(r"(eeg|eog|emg)\d+_log_")
_FEATURE_SET = re.compile(r"(eeg|eog|emg)(?=\d+_)|heart(?=_)")


def from_format_1(node: Any, unpack: Unpack) -> Any:
    """The tree that format 2 has for the same value. `unpack` builds the value of such a tree."""
    if isinstance(node, list):
        return [from_format_1(item, unpack) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: from_format_1(value, unpack) for key, value in node.items()}
    if node.keys() != {"type", "fields"}:
        return node
    kind, fields = node["type"], node["fields"]
    if kind == "StudyModel":
        return _model(fields, unpack)
    if kind == "Network":
        fields["dilations"] = fields.pop("gaps")
    if kind == "Inputs":
        moving = filter(_MOVES_WITH_GAIN.match, fields["names"]["tuple"])
        fields["gain_dependent"] = {"tuple": list(moving)}
    return _node(_RENAMED.get(kind, kind), **fields)


def _node(kind: str, /, **fields: Any) -> Node:
    return {"type": kind, "fields": fields}


def _model(old: Node, unpack: Unpack) -> Node:
    settings, task, predictor = unpack(old["design"]), old["task"], old["predictor"]
    if "topology" in settings and settings["topology"] is None:
        settings["topology"] = "left-to-right" if task == "beats" else "ergodic"
    if "evidence_weight" in predictor["fields"]:
        settings["evidence_weight"] = predictor["fields"]["evidence_weight"]
    match predictor["type"]:
        case "GenerativeStager":
            settings["supervised"] &= predictor["fields"]["labels"] == old["labels"]
            new = _generative_sleep(predictor["fields"], settings)
        case "HybridStager":
            new = _hybrid_sleep("SleepPredictor", predictor["fields"], settings)
        case "BuiltinStager":
            new = _hybrid_sleep("AdaptiveSleepPredictor", predictor["fields"], settings)
        case _:
            new = _other(predictor["type"], predictor["fields"], settings, old["labels"], unpack)
    sets = [task]
    if "inputs" in predictor["fields"]:
        matches = map(_FEATURE_SET.match, predictor["fields"]["inputs"]["fields"]["names"]["tuple"])
        sets = [match[0] for match in matches if match]
    return _node(
        "TrainedModel",
        **{name: old[name] for name in ("task", "epoch", "labels", "trials", "trained_on")},
        covers=old.get("covers") or _covers(task, old["labels"]),
        feature_versions={"items": [[name, 1] for name in dict.fromkeys(sets)]},
        predictor=new,
    )


def _covers(task: str, labels: Node) -> list[list[str]]:
    """A model of hypnograms kept only its stages' names, each of which stands for itself."""
    return [[name] for name in labels["tuple"]] if task == "hypnograms" else []


def _estimator(kind: str, settings: Node, labels: Node, curves: Any, **fields: Any) -> Node:
    return _node(
        kind, settings={"settings": settings}, labels=labels, curves=_list(curves), **fields
    )


def _list(sequence: Any) -> list[Any]:
    return list(sequence["tuple"] if isinstance(sequence, dict) else sequence)


def _generative_sleep(old: Node, settings: Node) -> Node:
    encode = old["encode"]["fields"]
    estimator = _estimator(
        "HMMEstimator",
        settings,
        old["labels"],
        old["curves"],
        encoder=encode["encoder"],
        hmm=old["model"],
        **{name: old[name] for name in ("state_labels", "occupancy", "codeword_use")},
    )
    shared = {name: old[name] for name in ("epoch", "inputs", "novelty")}
    return _node(
        "SleepPredictor",
        estimator=estimator,
        reach=encode["reach"],
        state_means=old["portraits"],
        **shared,
    )


def _hybrid_sleep(kind: str, old: Node, settings: Node) -> Node:
    weights = old["chain"]["fields"]
    chain = _node(
        "ConditionalChain",
        counted=weights["counted"],
        network_weight=weights["trust"],
        stickiness=weights["stickiness"],
        linear_weight=weights["linear"],
    )
    classifier = _node("Ensemble", **old["panel"]["fields"])
    estimator = _estimator(
        "HybridEstimator",
        settings,
        old["labels"],
        old["curves"],
        classifier=classifier,
        chain=chain,
    )
    shared = {name: old[name] for name in ("epoch", "novelty")}
    return _node(kind, estimator=estimator, **old["scale"]["fields"], **shared)


def _bank(old: Node, settings: Node) -> Node:
    fields = old["fields"]
    labels, curves = fields["labels"], fields["curves"]
    return _estimator(
        "BankEstimator", settings, labels, curves, encoder=fields["encoder"], bank=fields["bank"]
    )


def _other(kind: str, old: Node, settings: Node, labels: Node, unpack: Unpack) -> Node:
    match kind:
        case "BeatBank":
            return _node("BeatBankPredictor", estimator=_bank(old["bank"], settings))
        case "SegmentBank":
            shared = {name: old[name] for name in ("framing", "usual_steps")}
            return _node("SegmentPredictor", estimator=_bank(old["bank"], settings), **shared)
        case "BeatHybrid":
            return _beat_hybrid(old, settings, labels)
        case "WaveCycle":
            return _wave_hmm(old, settings, unpack)
        case "WaveHybrid":
            classifier = _node("WaveNetworks", scaling=old["scaling"], members=old["members"])
            chain = _node("CountedChain", hmm=old["chain"], n_labels=6, weight=0.6)
            estimator = _estimator(
                "HybridEstimator",
                settings,
                _PARTS,
                old["curves"],
                classifier=classifier,
                chain=chain,
            )
            return _node("WavePredictor", estimator=estimator, reads_derivatives=False)
        case "HypnogramModels":
            estimator = _estimator(
                "SemiMarkovEstimator",
                settings,
                labels,
                [],
                chain=old["chain"],
                models=old["models"],
            )
            return _node("HypnogramPredictor", estimator=estimator)
    raise ValueError(f"{kind[:60]} is no model")


def _beat_hybrid(old: Node, settings: Node, labels: Node) -> Node:
    shapes = {"kind": "mixture", "states": 8, "components": 2, "restarts": 2, "max_iterations": 10}
    bank = _bank(old["bank"], shapes | {"topology": "left-to-right"})
    curves = [
        _node(
            "TrainingCurve",
            history=trees["fields"]["history"],
            stop_reason="scheduled",
            chosen=True,
            group="trees",
        )
        for trees in _list(old["members"])
    ]
    estimator = _estimator(
        "HybridEstimator",
        settings,
        labels,
        bank["fields"]["curves"] + curves,
        classifier=_node("BeatTrees", bank=bank, members=old["members"]),
        chain=_node("AffinityChain", affinity=old["affinity"]),
    )
    return _node("BeatHybridPredictor", estimator=estimator)


def _wave_hmm(old: Node, settings: Node, unpack: Unpack) -> Node:
    """Format 1 kept no occupancy of the states, so the chain's stationary one stands for it."""
    hmm = unpack(old["model"])
    shares, anywhere = hmm.flattened()[0].stationary(), np.ones(hmm.n_states, bool)
    estimator = _estimator(
        "HMMEstimator",
        settings,
        _PARTS,
        old["curves"],
        topology=_node("Topology", entries=anywhere, arcs=hmm.transitions > 0, exits=anywhere),
        encoder=old["encoder"],
        hmm=old["model"],
        state_labels=np.arange(6).repeat(hmm.n_states // 6),
        occupancy=shares.reshape(-1, hmm.n_states).sum(axis=0),
        codeword_use=np.empty(0, int),
    )
    return _node("WavePredictor", estimator=estimator, reads_derivatives=True)

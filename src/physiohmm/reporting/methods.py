"""A methods paragraph, from the settings that were really used."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from physiohmm.evaluation.bootstrap import RESAMPLES
from physiohmm.reporting.caveats import beat_source
from physiohmm.reporting.document import Document
from physiohmm.reporting.material import Material, ModelResults
from physiohmm.reporting.model_methods import described
from physiohmm.reporting.wording import counted, listed
from physiohmm.signals.ecg import BAND, RATE
from physiohmm.tasks.sleep.staging import SAMPLED_PATHS

_SCORING = {
    "sleep": "Agreement was measured on the scored epochs. Sleep statistics follow the AASM's "
    f"definitions, for the decoded hypnogram and for {SAMPLED_PATHS} sampled paths.",
    "beats": "Beats were matched to the reference within 150 ms, and scored in the five "
    "classes of ANSI/AAMI EC57. Symbols were assigned to them as by de Chazal et al. (2004), with "
    "atrial and nodal escape beats in N.",
    "waves": "Within the stretches that the reference marks, boundaries were matched within "
    "150 ms, and labels were compared every 4 ms.",
    "segments": "Each labelled stretch was scored as one case.",
    "hypnograms": "Models were scored by their log-likelihood of held-out nights, and by how often "
    "an extra-trees classifier from other subjects told a real night from simulated ones.",
}


def write(document: Document, material: Material) -> None:
    document.section("Methods")
    version, seed = material.provenance["versions"]["physiohmm"], material.settings["seed"]
    document.text(
        f"We analysed {data_phrase(material)}, with physiohmm {version} (seed {seed}).",
        *_preparation(material),
    )
    for name, model in material.models.items():
        document.text(described(name, model, material.task))
    document.text(*protocol_phrases(material), *(_scoring(material) if material.scored else ()))
    if material.credit:
        document.text(f"Data: {material.credit}")


def data_phrase(material: Material) -> str:
    rows, settings = _usable(material), material.settings
    subjects = counted(len({row["subject"] for row in rows}), "subject")
    hours = sum(row.get("seconds", 0) for row in rows) / 3600
    length = f"{hours:,.1f} h" if hours >= 2 else f"{60 * hours:.0f} min"
    source = (
        f"the data set {settings['dataset']['name']}"
        if settings["dataset"]
        else f"the sheet {PurePath(settings['samples']).name}"
    )
    annotated = sum("counts" in row for row in rows)
    labelled = "all" if annotated == len(rows) else f"{annotated:,}" if annotated else "none"
    recordings = counted(len(rows), "synthetic recording" if material.synthetic else "recording")
    return f"{recordings} of {subjects} from {source} ({length}, {labelled} annotated)"


def protocol_phrases(material: Material) -> list[str]:
    """One sentence; or one for the models trained here, and one for those that were not."""
    users = defaultdict(list)
    for name, model in material.models.items():
        users[_protocol(model)].append(name)
    if len(users) == 1:
        return list(users)
    return [f"For {listed(names)}: {text[0].lower()}{text[1:]}" for text, names in users.items()]


def _protocol(model: ModelResults) -> str:
    *folds, final = model.metrics["folds"].values()
    trained, labelled = counted(final["train"], "recording"), len(final["test"])
    match model.metrics["protocol"]:
        case "cross-validation":
            alone = len(folds) == model.metrics["n_subjects"]
            how = "leaving one subject out at a time" if alone else "split by subject"
            rest = f" A final model labelled {counted(labelled, 'further recording')}."
            return (
                f"Models were cross-validated in {len(folds)} folds, {how}, so none was scored on "
                f"a subject that it learnt from.{rest * bool(labelled)}"
            )
        case "split":
            return (
                f"By the sheet's split, models were trained on {trained} and applied to "
                f"{counted(labelled, 'other')}, with no subject in both training and test."
            )
        case "complete" if not model.is_trained_here:
            return "A model that was trained elsewhere filled in around the scored epochs."
        case "complete":
            return f"Models learnt from the scored epochs of {trained}, and filled in the rest."
        case "applied":
            return f"A model that was trained elsewhere labelled {counted(labelled, 'recording')}."
    return f"Models were trained on {trained} and applied to {labelled:,}, with no test."


def _preparation(material: Material) -> Iterator[str]:
    settings, rows = material.settings, _usable(material)
    channels = defaultdict(set)
    for channel in (channel for row in rows for channel in row.get("channels", ())):
        channels[channel["role"].upper()].add(f"{channel['name']} at {channel['rate']:g} Hz")
    if channels:
        named = (f"{role} ({listed(sorted(own), 4)})" for role, own in channels.items())
        yield f"The channels were {listed(named)}."
    if skipped := len(material.audit.skipped):
        yield f"{counted(skipped, 'further recording')} could not be used."
    stored = material.models[material.leader].stored
    if material.task in ("sleep", "hypnograms"):
        labels = listed(material.audit.labels or stored.predictor.labels, 12)
        yield f"Epochs lasted {settings['epoch']:g} s, and the labels were {labels}."
    if material.task == "sleep":
        yield from _sleep_inputs(material)
    if material.task == "hypnograms":
        yield "Each hypnogram was cut to the period from its first to its last epoch of sleep."
    if material.task in ("beats", "waves"):
        yield (
            f"The ECG was filtered to {BAND[0]:g} to {BAND[1]:g} Hz, resampled to {RATE} Hz and "
            "scaled to its beats' usual height."
        )
    if source := beat_source(material):
        yield f"Beat times were {source.replace('mixed', 'partly given and partly detected')}."


def _sleep_inputs(material: Material) -> Iterator[str]:
    samples, margin = material.samples, material.settings["trim_wake"]
    if any(sample.features for sample in samples):
        yield "Features were read from the tables that the sheet names."
    given = {bool(sample.beats) for sample in samples if sample.beats or sample.ecg}
    if given:
        ways = ["detected in the ECG", "given in the sheet"]
        yield f"Heart features came from beats {' or '.join(ways[own] for own in sorted(given))}."
    if margin is not None:
        yield f"Annotated nights were cut to {margin:g} min either side of the scored sleep."


def _scoring(material: Material) -> Iterator[str]:
    yield _SCORING[material.task]
    yield "Scores were pooled over recordings."
    if material.has_intervals:
        yield (
            f"Their 95% percentile intervals came from {RESAMPLES:,} bootstrap resamples of the "
            "subjects."
        )


def _usable(material: Material) -> list[dict[str, Any]]:
    return [row for row in material.audit.rows if row["recording"] not in material.audit.skipped]

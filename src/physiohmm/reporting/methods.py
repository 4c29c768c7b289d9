"""A methods paragraph, from the settings that were really used."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PurePath

from physiohmm.evaluation.bootstrap import RESAMPLES
from physiohmm.reporting.data import ModelResults, ReportData
from physiohmm.reporting.document import Document
from physiohmm.reporting.ranking import value_of
from physiohmm.signals.ecg import BAND, RATE
from physiohmm.wording import counted, listed

_MOST_PROTOCOLS = 8
ECG_PHRASE = (
    f"The ECG was filtered to {BAND[0]:g} to {BAND[1]:g} Hz, resampled to {RATE} Hz and scaled to "
    "its beats' usual height."
)
HRV_PHRASE = (
    "heart rate variability was measured on normal-to-normal intervals, outside any irregular "
    "rhythm. LF (0.04 to 0.15 Hz) and HF (0.15 to 0.4 Hz) came from Welch's method, on unbroken "
    "stretches of at least two minutes."
)


def write(
    document: Document,
    data: ReportData,
    preparation: Iterable[str],
    scoring: str,
    compared: Iterable[str],
) -> None:
    """`preparation` and `scoring` are the task's sentences, and `compared` those on `compare`."""
    document.section("Methods")
    version, seed = data.provenance["versions"]["physiohmm"], data.settings["seed"]
    document.text(
        f"We analysed {data_phrase(data)}, with physiohmm {version} (seed {seed}).",
        *_recordings(data),
        *preparation,
    )
    document.text(*_sweeps(data))
    for name, model in data.models.items():
        if name in data.ranked and model.metrics["protocol"] != "described":
            document.text(*_model(name, model))
    document.text(*protocol_phrases(data), *([scoring, *_pooling(data)] if data.scored else ()))
    document.text(*compared)
    if data.credit:
        document.text(f"Data: {data.credit}")


def epochs_phrase(data: ReportData) -> str:
    """A sentence on the epochs and their labels."""
    labels = data.audit.labels or data.models[data.leader].predictor.estimator.labels
    return f"Epochs lasted {data.settings['epoch']:g} s, and the labels were {listed(labels, 12)}."


def _sweeps(data: ReportData) -> Iterator[str]:
    grids: dict[str, dict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
    for model in data.models.values():
        for setting, value in model.swept.items():
            grids[model.sweep or ""][setting][str(value_of(value))] = None
    for sweep, grid in grids.items():
        settings = (f"{setting} ({'; '.join(values)})" for setting, values in grid.items())
        yield f"The sweep “{sweep}” had a model for each combination of {listed(settings, 12)}."
    if len(data.ranked) < len(data.models):
        yield f"The best {len(data.ranked)} of the {len(data.models)} models are described."


def _model(name: str, model: ModelResults) -> Iterator[str]:
    estimator, folds = model.predictor.estimator, list(model.metrics["folds"].values())
    origin = f", {model.origin}," if model.origin else ""
    yield f"The model “{name}”{origin} {estimator.describe()}"
    if folds[-1]["trials"]:
        criterion = folds[-1]["settings"]["selection"]
        yield f"Listed values were chosen among by {criterion} in each training fold."
    if any(fold["settings"] != folds[-1]["settings"] for fold in folds):
        yield "Sizes are those of the fit to all training data, and differ in some folds."
    yield model.predictor.describe_inputs()
    labels = estimator.describe_decoding(model.metrics["decoder"])
    if (weight := estimator.evidence_weight) != 1:
        labels += f", with the emissions' log-likelihoods weighted by {weight:g}"
    yield f"Labels were {labels}."


def data_phrase(data: ReportData) -> str:
    rows, settings = data.audit.usable, data.settings
    subjects = counted(len({row.subject for row in rows}), "subject")
    hours = sum(row.seconds or 0 for row in rows) / 3600
    length = f"{hours:,.1f} h" if hours >= 2 else f"{60 * hours:.0f} min"
    source = (
        f"the data set {settings['dataset']['name']}"
        if settings["dataset"]
        else f"the sheet {PurePath(settings['samples']).name}"
    )
    annotated = sum(row.counts is not None for row in rows)
    labelled = "all" if annotated == len(rows) else f"{annotated:,}" if annotated else "none"
    recordings = counted(len(rows), "synthetic recording" if data.synthetic else "recording")
    return f"{recordings} of {subjects} from {source} ({length}, {labelled} annotated)"


def protocol_phrases(data: ReportData) -> list[str]:
    """One sentence; or one for the models trained here, and one for those that were not."""
    users = defaultdict(list)
    for name, model in data.models.items():
        users[_protocol(model, data.settings["folds_by"])].append(name)
    if len(users) == 1:
        return list(users)
    sentences = [
        f"For {listed(names)}: {text[0].lower()}{text[1:]}" for text, names in users.items()
    ]
    return sentences[:_MOST_PROTOCOLS]


def _protocol(model: ModelResults, column: str | None) -> str:
    *folds, final = model.metrics["folds"].values()
    trained, labelled = counted(final["train"], "recording"), len(final["test"])
    match model.metrics["protocol"]:
        case "cross-validation":
            alone = len(folds) == model.metrics["n_subjects"]
            how = "leaving one subject out at a time" if alone else "split by subject"
            how = f"each testing one value of “{column}”" if column else how
            rest = (
                f" A final model labelled {counted(labelled, 'further recording')}."
                if labelled
                else ""
            )
            return (
                f"Models were cross-validated in {len(folds)} folds, {how}, so none was scored on "
                f"a subject that it learnt from.{rest}"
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
        case "described":
            return "The scored nights were measured as they are, and none was simulated."
        case "applied":
            return (
                f"A model that needed no training here labelled {counted(labelled, 'recording')}."
            )
    return f"Models were trained on {trained} and applied to {labelled:,}, with no test."


def _recordings(data: ReportData) -> Iterator[str]:
    channels = defaultdict(set)
    for channel in (channel for row in data.audit.usable for channel in row.channels):
        channels[channel.role.upper()].add(f"{channel.name} at {channel.rate:g} Hz")
    if channels:
        named = (f"{role} ({listed(sorted(names), 4)})" for role, names in channels.items())
        yield f"The channels were {listed(named)}."
    if skipped := len(data.audit.skipped):
        yield f"{counted(skipped, 'further recording')} could not be used."


def _pooling(data: ReportData) -> Iterator[str]:
    yield "Scores were pooled over recordings."
    if data.has_intervals:
        yield (
            f"Their 95% percentile intervals came from {RESAMPLES:,} bootstrap resamples of the "
            "subjects."
        )

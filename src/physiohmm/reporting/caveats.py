"""What a reader must know before quoting a result."""

from collections.abc import Iterator

from physiohmm.reporting.material import Material, ModelResults
from physiohmm.reporting.wording import counted, listed

BEAT_SOURCES = {
    "given": "Beat times were given, not detected, so the scores hold no errors of detection.",
    "detected": "Beats were detected in the ECG. Kappa and accuracy count only the beats that were "
    "found; the scores by EC57 also count missed and extra ones.",
    "mixed": "Beat times were given for some recordings, and detected in the others.",
}


def caveats(material: Material) -> Iterator[str]:
    settings, skipped = material.settings, material.audit.skipped
    if material.synthetic:
        yield "The data are synthetic. Nothing here says how well a model does on real recordings."
    if settings["complete"]:
        kept = sum(int(o.prediction.columns["scored"].sum()) for o in material.outcomes.values())
        total = sum(len(o.prediction.marks.labels) for o in material.outcomes.values())
        yield (
            f"With “complete”, the {counted(kept, 'scored epoch')} were kept, and "
            f"{total - kept:,} were filled in. The filled epochs were not checked against anything."
        )
    if settings["trim_wake"] is not None:
        yield (
            f"With “trim_wake”, annotated nights were cut to {settings['trim_wake']:g} min either "
            "side of the reference's sleep. Scores do not compare with those on whole recordings, "
            "and sleep latency and efficiency refer to the cut night."
        )
    if skipped:
        yield (
            f"Skipped, and in no result: {listed(sorted(skipped))}. "
            "The section on inputs gives the reason for each."
        )
    if source := beat_source(material):
        yield BEAT_SOURCES[source]
    for name, model in material.ranked.items():
        if said := list(_of_model(model)):
            yield f"Model “{name}”: {' '.join(said)}"


def beat_source(material: Material) -> str | None:
    """For the task `beats`: `given`, `detected` or `mixed`."""
    if material.task != "beats" or not material.outcomes:
        return None
    detected = {bool(o.prediction.details["detected"]) for o in material.outcomes.values()}
    return "mixed" if len(detected) > 1 else "detected" if True in detected else "given"


def _of_model(model: ModelResults) -> Iterator[str]:
    if seen := model.metrics["seen_in_training"]:
        yield (
            f"Its training data included {counted(len(seen), 'recording')} or subjects of this "
            f"study ({listed(seen, 4)}), so its results on them are no test and are too good."
        )
    starts = [start for fold in model.metrics["folds"].values() for start in fold["starts"]]
    if model.is_trained_here and (capped := [s for s in starts if s["stop_reason"] == "capped"]):
        yield (
            f"{len(capped)} of {counted(len(starts), 'start')} stopped at the iteration cap "
            f"without converging, {sum(start['chosen'] for start in capped)} of them kept."
        )
    if starved := sum(len(start["starved_states"]) for start in starts if start["chosen"]):
        yield f"The kept starts have {counted(starved, 'starved state')}, with almost no data."
    if (weight := getattr(model.stored.predictor, "evidence_weight", 1)) != 1:
        yield (
            f"In decoding, the emissions' log-likelihoods are weighted by {weight:g}, so the "
            "probabilities are not those of the plain HMM."
        )

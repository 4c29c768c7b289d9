"""What a reader must know before quoting a result."""

from collections.abc import Iterator

from physiohmm.reporting.material import Material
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
    yield from _familiar(material)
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
    yield from _training(material)


def beat_source(material: Material) -> str | None:
    """For the task `beats`: `given`, `detected` or `mixed`."""
    if material.task != "beats" or not material.outcomes:
        return None
    detected = {bool(o.prediction.details["detected"]) for o in material.outcomes.values()}
    return "mixed" if len(detected) > 1 else "detected" if True in detected else "given"


def _familiar(material: Material) -> Iterator[str]:
    for name, model in material.ranked.items():
        if seen := model.metrics["seen_in_training"]:
            yield (
                f"“{name}” was trained on the subjects or the content of "
                f"{counted(len(seen), 'recording')} here ({listed(seen, 4)}), so its results on "
                "them are no test."
            )
        if namesakes := model.metrics["same_subject_name"]:
            yield (
                f"The subjects of {counted(len(namesakes), 'recording')} ({listed(namesakes, 4)}) "
                f"have the same names as training subjects of “{name}”, though the recordings are "
                "new to it. If they are the same people, its results on them are no test."
            )


def _training(material: Material) -> Iterator[str]:
    capped, starved, weighted = [], [], []
    for name, model in material.ranked.items():
        starts = [start for fold in model.metrics["folds"].values() for start in fold["starts"]]
        stopped = [start["chosen"] for start in starts if start["stop_reason"] == "capped"]
        if stopped and model.is_trained_here:
            capped.append(f"{len(stopped)} of {len(starts)} in “{name}” ({sum(stopped)} kept)")
        if count := sum(len(start["starved_states"]) for start in starts if start["chosen"]):
            starved.append(f"{count} in “{name}”")
        if (weight := getattr(model.stored.predictor, "evidence_weight", 1)) != 1:
            weighted.append(f"by {weight:g} in “{name}”")
    most = len(material.models)
    if capped:
        yield f"Starts that reached the iteration cap without converging: {listed(capped, most)}."
    if starved:
        yield f"Starved states, with almost no data, over all folds: {listed(starved, most)}."
    if weighted:
        yield (
            f"In decoding, the emissions' log-likelihoods are weighted {listed(weighted, most)}, "
            "so the probabilities are not those of the plain HMM."
        )

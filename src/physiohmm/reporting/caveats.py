"""What a reader must know before quoting a result."""

from collections.abc import Iterable, Iterator

from physiohmm.measures.heart import MOST_IRREGULAR
from physiohmm.reporting import selection, states
from physiohmm.reporting.data import ReportData
from physiohmm.wording import counted, listed

_NOTABLE = 10  # percent of the analysed time


def caveats(data: ReportData, of_the_task: Iterable[str]) -> Iterator[str]:
    """A paragraph for each."""
    if data.synthetic:
        yield "The data are synthetic. Nothing here says how well a model does on real recordings."
    yield from _familiar(data)
    yield from of_the_task
    yield from _irregular_rhythm(data)
    yield from _what_is_unlabelled(data)
    if skipped := data.audit.skipped:
        yield (
            f"Skipped, and in no result: {listed(sorted(skipped))}. "
            "The section on inputs gives the reason for each."
        )
    yield from states.caveats(data)
    yield from selection.caveats(data)
    yield from _training(data)


def _familiar(data: ReportData) -> Iterator[str]:
    for name, model in data.standings.items():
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


def _irregular_rhythm(data: ReportData) -> Iterator[str]:
    measures = data.models[data.leader].tables.get("measures")
    if measures is None or "irregular_share" not in measures:
        return
    shares = measures.groupby("recording").irregular_share.max().sort_values(ascending=False)
    if names := [f"{name} ({share:.0f}%)" for name, share in shares.items() if share >= _NOTABLE]:
        yield (
            "These recordings are irregular for a share of the time, as in atrial fibrillation or "
            f"frequent ectopy: {listed(names)}. Heart rate variability leaves that time out, and "
            f"is not given if the share exceeds {MOST_IRREGULAR:g}%."
        )


def _what_is_unlabelled(data: ReportData) -> Iterator[str]:
    notes: dict[str, int] = {}
    unlabelled, gaps = [], []
    for name, model in data.standings.items():
        notes |= model.metrics["notes"]
        if recordings := model.metrics["not_labelled"]:
            unlabelled.append(f"“{name}” ({listed(recordings, 3)})")
        if count := model.metrics["without_label"]:
            gaps.append(f"{count:,} for “{name}”")
    if notes:
        yield " ".join(
            f"In {counted(n, 'recording')}, {note}." for note, n in list(notes.items())[:6]
        )
    if unlabelled:
        yield f"Not scored, for lack of another program's stages: {listed(unlabelled)}."
    if gaps:
        yield f"Scored epochs without a stage, which are left out of the scores: {listed(gaps)}."
    if partial := [f"“{name}”" for name in data.partial]:
        yield f"Ranked last, for labelling far fewer epochs than the others: {listed(partial)}."


def _training(data: ReportData) -> Iterator[str]:
    capped, starved, weighted = [], [], []
    for name, model in data.standings.items():
        starts = [start for fold in model.metrics["folds"].values() for start in fold["starts"]]
        stopped = [start["chosen"] for start in starts if start["stop_reason"] == "capped"]
        if stopped and model.is_trained_here:
            capped.append(f"{len(stopped)} of {len(starts)} in “{name}” ({sum(stopped)} kept)")
        if count := sum(len(start["starved_states"]) for start in starts if start["chosen"]):
            starved.append(f"{count} in “{name}”")
        weight = model.predictor.estimator.evidence_weight
        if weight != 1 and (model.is_trained_here or model.is_scored):
            weighted.append(f"by {weight:g} in “{name}”")
    if capped:
        yield f"Starts that reached the iteration cap without converging: {listed(capped)}."
    if starved:
        yield f"Starved states, with almost no data, over all folds: {listed(starved)}."
    if weighted:
        yield (
            f"In decoding, the emissions' log-likelihoods are weighted {listed(weighted)}, "
            "so the results are not those of the plain HMM."
        )

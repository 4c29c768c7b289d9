"""Our own table of predictions, read back. It holds a model's labels, and perhaps a person's."""

from dataclasses import replace

from physiohmm.errors import InputError
from physiohmm.io.events import Events
from physiohmm.io.tables import BLANKS

ORIGINAL = "original_label"
"""The column that repeats `label` as it was written, so that an edit to `label` can be seen."""

REFERENCE_UNUSED = (
    "its `label` was read, which is the model's; set `label_column` to `reference` for the scorer's"
)


class NoCorrectionsError(InputError):
    """A file that should hold a person's stages is as the model wrote it."""

    def __init__(self, cause: str = "") -> None:
        super().__init__(cause or "holds no corrections; write your stages under `reference`")


def choose_scoring(events: Events, *, partial: bool) -> tuple[Events, list[str]]:
    """The labels that are meant, and notes on the choice.

    If a `partial` scoring is wanted, they are the person's alone, since the model is to do the
    rest again. Otherwise they are `label`, which must not hide a person's corrections.
    """
    if events.references is None:
        return events, []
    filled = [row for row, text in enumerate(events.references) if not is_blank(text)]
    if partial and events.originals is not None:
        return _persons(events, _with_edits(events)), []
    if partial and filled:
        return _persons(events, events.references), ["only its `reference` was read, not `label`"]
    differing = sum(not _same(events.references[row], events.labels[row]) for row in filled)
    if not differing:
        return events, []
    # A study writes the scorer's whole night beside its own. Such a file stands for the model.
    if events.originals is None and 2 * len(filled) > len(events.labels):
        return events, [REFERENCE_UNUSED]
    raise InputError(
        f"its `reference` differs from `label` in {differing} of {len(events.labels)} rows. Apply "
        "these as corrections (`physiohmm stage --corrections`, or `complete: true` in a study), "
        "or choose a column with `label_column`"
    )


def is_blank(cell: str) -> bool:
    return cell.casefold() in BLANKS


def _with_edits(events: Events) -> tuple[str, ...]:
    """Each row's `reference`, or its `label` where that was edited."""
    labels = []
    for onset, label, reference, original in zip(
        events.onsets, events.labels, events.references or (), events.originals or (), strict=True
    ):
        is_edited = not (is_blank(label) or _same(label, original))
        # A reference that equals the original is an earlier correction, which an edit replaces.
        is_new = not (is_blank(reference) or _same(reference, original))
        if is_edited and is_new and not _same(label, reference):
            raise InputError(
                f"at {onset:.10g} s, `label` was changed to {label[:20]!r} and `reference` to "
                f"{reference[:20]!r}; keep one"
            )
        labels.append(label if is_edited else reference)
    return tuple(labels)


def _persons(events: Events, labels: tuple[str, ...]) -> Events:
    if all(map(is_blank, labels)):
        raise NoCorrectionsError
    labels = tuple("" if is_blank(label) else label for label in labels)
    return replace(events, labels=labels, references=None, originals=None)


def _same(first: str, second: str) -> bool:
    return first.casefold() == second.casefold()

"""A user's own feature table."""

import re
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from physiohmm.arrays import Booleans, Floats, Integers
from physiohmm.errors import InputError
from physiohmm.io.files import file_format, opened
from physiohmm.io.limits import MAX_EPOCHS, MAX_FEATURE_VALUES, check_count, check_seconds
from physiohmm.io.tables import BLANKS, check_distinct, column_name, find_table, read_lines
from physiohmm.signals.epochs import runs
from physiohmm.signals.quality import ChannelQuality
from physiohmm.signals.table import FeatureTable, channel_columns

# Columns that a model must not learn from, by the reason that the user is given.
_NO_FEATURES = {
    "a time or a counter": r"|unnamed:_\d+|__index_level_\d+__|level_\d+|index|idx|#|n|no\.?|nr\.?"
    r"|\.\.\.1|(row|epoch|window)(_?(id|idx|index|no|nr|num|number|start|end))?"
    r"|(start|end|stop|clock)(_?time)?|t|time(_?(s|sec|min|h|stamp))?",
    "an identifier": r"id|fold|split|(subject|participant|patient|recording|record|night|session)"
    r"(_?(id|idx|index|no|nr|num|number|start|end))?",
    "a label": r"(sleep_?)?(stage|state|scoring)s?|labels?|hypno(gram)?|y_true|y_pred|target|class"
    r"|reference|annotation|prediction|p_(w|n[123]|s[1-4]|n?rem|light|deep|sleep)",
}
_NO_FEATURE = re.compile("|".join(_NO_FEATURES.values()))
_LABEL_WORDS = re.compile(
    r"^([xy]|(sleep_?)?scores?)$|stage|label|hypno|scorer|expert|truth|target|class|annot"
)
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?([.,]?\d[\d\s.,]*(e[-+]?\d+)?|inf)", re.I)
_FLAT_EPOCHS = 5
_GRID_TOLERANCE = 0.01  # Of an epoch.


def read_features(path: Path | str, epoch: float) -> tuple[FeatureTable, list[str]]:
    """Read Parquet, a workbook or delimited text.

    Returns
    -------
    table : FeatureTable
        With its features sorted by name, so that tables agree.
    notes : list of str
        Each column that was left out, and why.
    """
    path = Path(path)
    read = _parquet_columns if file_format(path) == "parquet" else _text_columns
    return feature_table_of(path, *read(path), epoch)


def feature_table_of(
    path: Path, header: Sequence[str], columns: dict[str, Floats], epoch: float
) -> tuple[FeatureTable, list[str]]:
    """As `read_features`, for a table whose numeric `columns` (rows,) are at hand.

    `header` names all of its columns, and `path` names the table in messages.
    """
    if "onset" not in columns:
        raise InputError(f"{path}: needs a column `onset`, in seconds from the recording's start")
    onsets, durations = columns.pop("onset"), columns.pop("duration", None)
    rows = _grid_rows(path, onsets, epoch)
    if durations is not None:
        # The last epoch may be cut short by the recording's end.
        wrong = (np.abs(durations - epoch) > _GRID_TOLERANCE * epoch) & (rows < rows.max())
        if wrong.any():
            raise InputError(
                f"{path}: a row lasts {durations[wrong][0]:g} s, but `epoch` is {epoch:g} s"
            )
    reasons = {
        name: reason
        for name in header
        if name not in ("onset", "duration")
        and (reason := _why_left_out(name, columns.get(name), onsets))
    }
    names = sorted(columns.keys() - reasons.keys())
    if not names:
        raise InputError(f"{path}: has no column of numbers to use as a feature")
    epochs = int(rows.max()) + 1
    check_count(path, epochs * len(names), MAX_FEATURE_VALUES, "feature values")
    values = np.full((epochs, len(names)), np.nan)
    for i, name in enumerate(names):
        values[rows, i] = columns[name]
    values[np.isinf(values)] = np.nan
    for channel, places in channel_columns(names).items():
        flat = _flat_rows(values[:, places], is_named=bool(channel))
        values[np.flatnonzero(flat)[:, None], places] = np.nan
    notes = [f"the column {name[:60]!r} is left out: {why}" for name, why in reasons.items()]
    return FeatureTable(onsets.min() + epoch * np.arange(epochs), values, tuple(names)), notes


def joined_features(measured: FeatureTable, given: FeatureTable, epoch: float) -> FeatureTable:
    """The features `measured` in a signal, with the `given` ones beside them or NaN."""
    if both := sorted(set(measured.names) & set(given.names)):
        raise InputError(f"the feature {both[0]!r} is in its table too; rename or remove it there")
    places = given.onsets / epoch
    rows = np.round(places).astype(int)
    if abs(places[0] - rows[0]) > _GRID_TOLERANCE:
        raise InputError(
            f"its feature table starts at {given.onsets[0]:.10g} s, which is not a whole number "
            f"of the signal's {epoch:g} s epochs"
        )
    # Another program may keep a last epoch that is not whole.
    if rows[-1] > len(measured.onsets):
        raise InputError(
            f"its feature table goes on to {given.onsets[-1]:.10g} s, past the end of the signal"
        )
    added = np.full((len(measured.onsets) + 1, len(given.names)), np.nan)
    added[rows] = given.values
    values = np.hstack([measured.values, added[:-1]])
    return replace(measured, values=values, names=measured.names + given.names)


def table_quality(table: FeatureTable) -> list[ChannelQuality]:
    """How much of each channel's features a given table holds."""
    qualities = []
    for channel, places in channel_columns(table.names).items():
        unknown = np.isnan(table.values[:, places])
        blank = [table.names[place] for place in np.array(places)[unknown.all(axis=0)]]
        notes = (f"blank or constant: {', '.join(blank[:6])}",) if blank else ()
        share = float((~unknown.all(axis=1)).mean())
        qualities.append(ChannelQuality(channel or "features", share, notes))
    return qualities


def _why_left_out(name: str, values: Floats | None, onsets: Floats) -> str | None:
    for reason, pattern in _NO_FEATURES.items():
        if re.fullmatch(pattern, name):
            return f"its name is that of {reason}; rename it if it is a feature"
    if values is None:
        return "it holds words, not numbers"
    # `stage_2nd_scorer` holds codes, and `classic_ratio` does not.
    if _LABEL_WORDS.search(name) and np.array_equal(values, np.round(values), equal_nan=True):
        return "whole numbers under such a name may be labels; rename it if it is a feature"
    # The offset of an EEG's aperiodic spectrum is a feature, and the offset of an epoch is not.
    if name == "offset" and len(values) > 1 and np.ptp(np.sort(values - onsets)[1:]) < 1e-3:
        return "it is the time at which each epoch ends"
    return None


def _flat_rows(values: Floats, *, is_named: bool) -> Booleans:
    """(epochs,) where one channel's features (epochs, features) are those of a flat signal.

    Another program computes the same values from it over and over. Counts of rare events repeat
    too, but they also do so in short runs. Columns that name no channel may be constants, like age.
    """
    unknown = np.isnan(values[1:] + values[:-1])
    repeats, is_known = ((values[1:] == values[:-1]) | unknown).all(axis=1), ~unknown.all(axis=1)
    if repeats.all():
        return np.full(len(values), is_named and values.shape[1] > 1 and is_known.sum() > 1)
    flat = np.zeros(len(values), bool)
    for start, stop in runs(repeats & is_known):
        flat[start : stop + 1] = stop - start >= _FLAT_EPOCHS
    others = repeats[~flat[1:] & is_known]
    is_continuous = values.shape[1] > 2 and others.sum() <= 0.05 * len(others)
    return flat if is_continuous else np.zeros_like(flat)


def check_no_label_leak(path: Path | str, table: FeatureTable, labels: Integers) -> None:
    """Refuse columns that are the (epochs,) labels in another coding, whatever their names."""
    leaking = []
    for name, column in zip(table.names, table.values.T, strict=True):
        codes = _as_codes(column)
        known = (labels >= 0) & ~np.isnan(codes) & ~table.missing
        if _gives_stages_away(codes[known], labels[known]):
            leaking.append(repr(name))
    if leaking:
        raise InputError(
            f"{path}: remove {', '.join(leaking[:8])}, since the stages are given away"
        )


def _as_codes(column: Floats) -> Floats:
    """0 and 1 for an indicator in disguise: one value or blank, or two tight clusters of values."""
    ordered = np.unique(column[~np.isnan(column)])
    if len(ordered) == 1:
        return np.isnan(column).astype(float)
    if len(ordered) > 10 and (gaps := np.diff(ordered)).max() > 0.8 * np.ptp(ordered):
        return np.where(np.isnan(column), np.nan, column > ordered[gaps.argmax()])
    return column


def _gives_stages_away(column: Floats, labels: Integers) -> bool:
    """Whether a column's values name the stages, or the stages its values, as one-hot codes do."""
    codes, places = np.unique(column, return_inverse=True)
    n_stages = len(np.unique(labels))
    # With few epochs, changes or many values, a column may match the labels by chance.
    if not 1 < len(codes) <= min(n_stages + 2, len(column) / 10):
        return False
    counts = np.zeros((len(codes), labels.max() + 1), int)
    np.add.at(counts, (places, labels), 1)
    if n_stages > 2 and counts.max(axis=1).sum() == len(column):
        return True
    # Codes that were made from another cut of the labels may differ in an epoch or two.
    mistakes, rarer = len(column) - counts.max(axis=0).sum(), len(column) - counts.sum(axis=1).max()
    return bool(np.count_nonzero(np.diff(column)) > 2 and mistakes <= 0.02 * rarer)


def _grid_rows(path: Path, onsets: Floats, epoch: float) -> Integers:
    """(rows,) each row's place on the grid of epochs that starts at the earliest onset."""
    if len(onsets) == 0:
        raise InputError(f"{path}: the table has no rows")
    if not (onsets >= 0).all():
        row = np.argmin(onsets >= 0) + 1
        raise InputError(f"{path}: the onset of data row {row} is blank or negative")
    check_seconds(path, float(onsets.max()))
    places = (onsets - onsets.min()) / epoch
    check_count(path, places.max(), MAX_EPOCHS, "epochs")
    rows = np.round(places).astype(int)
    off_grid = np.abs(places - rows) > _GRID_TOLERANCE
    if off_grid.any():
        raise InputError(
            f"{path}: the onset {onsets[off_grid][0]:.10g} s is not a whole number of "
            f"{epoch:g} s epochs after the first; check `epoch`"
        )
    steps = np.diff(np.sort(rows))
    if (steps == 0).any():
        raise InputError(f"{path}: two rows start at {np.sort(onsets)[steps.argmin()]:.10g} s")
    if len(steps) > 1 and steps.min() > 1:
        raise InputError(
            f"{path}: rows lie at least {steps.min() * epoch:g} s apart, but `epoch` is {epoch:g} s"
        )
    return np.asarray(rows)


def _text_columns(path: Path) -> tuple[Sequence[str], dict[str, Floats]]:
    """The names of all columns, and those that may be features."""
    table = find_table(path, read_lines(path), lambda names: "onset" in names)
    if table is None:
        return [], {}
    names = table.names
    wanted = {i for i, name in enumerate(names) if not _NO_FEATURE.fullmatch(name)}
    # A column with words and no number at all is a remark. One with both is a fault.
    numberless, worded = {i for i in wanted if names[i] != "onset"}, set()
    for _, cells in table.rows(pad=False):
        numberless = {i for i in numberless if not _NUMBER.fullmatch(cells[i])}
        worded |= {i for i in numberless if cells[i].casefold() not in BLANKS}
        if not numberless:
            break
    remarks = numberless & worded
    numeric = sorted(wanted - remarks)
    values = table.numbers(numeric, pad=False)
    return names, {names[i]: column for i, column in zip(numeric, values.T, strict=True)}


def _parquet_columns(path: Path) -> tuple[Sequence[str], dict[str, Floats]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with opened(path) as file:
        try:
            parquet = pq.ParquetFile(file)
            size = parquet.metadata.num_rows * parquet.metadata.num_columns
            check_count(path, size, MAX_FEATURE_VALUES, "feature values")
            table = parquet.read(use_threads=False)
            names = [column_name(name) for name in table.column_names]
        except pa.ArrowException, OSError, UnicodeError:
            raise InputError(f"{path}: a damaged Parquet file") from None
    check_distinct(path, names)
    columns = {}
    for name, column in zip(names, table.columns, strict=True):
        if _NO_FEATURE.fullmatch(name):
            continue
        try:
            # `to_numpy` would import pandas, which takes longer than reading a batch of tables.
            columns[name] = np.array(column.cast(pa.float64(), safe=False).to_pylist(), float)
        except pa.ArrowException:
            if any(_NUMBER.fullmatch(str(cell)) for cell in column.to_pylist()):
                raise InputError(f"{path}: the column {name!r} mixes numbers and text") from None
    return names, columns


def matching_features(names: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """The features that fit any pattern, or belong to a channel that one names."""
    channels, matched = channel_columns(names), set[str]()
    for typed in patterns:
        pattern = column_name(typed)
        found = {name for name in names if fnmatchcase(name, pattern)}
        found |= {names[place] for place in channels.get(pattern, ()) if pattern}
        if not found:
            raise InputError(f"`features`: {typed!r} matches none of {', '.join(names)}")
        matched |= found
    return [name for name in names if name in matched]

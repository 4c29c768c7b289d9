"""A user's own feature table."""

import re
from pathlib import Path

import numpy as np

from physiohmm.arrays import Floats, Integers
from physiohmm.errors import InputError
from physiohmm.io.files import file_format, opened
from physiohmm.io.limits import MAX_EPOCHS, MAX_FEATURE_VALUES, check_count, check_seconds
from physiohmm.io.tables import BLANKS, check_distinct, column_name, find_table, read_lines
from physiohmm.signals.table import FeatureTable

# Columns that place or name a row, or hold its label. A model must learn from none of them.
_NO_FEATURE = re.compile(
    r"|unnamed:_\d+|__index_level_\d+__|level_\d+|index|idx|id|#|n|no\.?|nr\.?|\.\.\.1"
    r"|(row|epoch|window|subject|participant|patient|recording|record|night|session)"
    r"(_?(id|idx|index|no|nr|num|number|start|end))?"
    r"|(start|end|stop|clock)(_?time)?|offset|t|time(_?(s|sec|min|h|stamp))?|fold|split"
    r"|(sleep_?)?(stage|state|scoring)s?|labels?|hypno(gram)?|y_true|y_pred|target|class"
    r"|reference|annotation|prediction|p_(w|n[123]|s[1-4]|n?rem|light|deep|sleep)"
)
_LABEL_WORDS = re.compile(
    r"^([xy]|(sleep_?)?scores?)$|stage|label|hypno|scorer|expert|truth|target|class|annot"
)
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?([.,]?\d[\d\s.,]*(e[-+]?\d+)?|inf)", re.I)
_GRID_TOLERANCE = 0.01  # Of an epoch.


def read_features(path: Path | str, epoch: float) -> FeatureTable:
    """Parquet or delimited text. Features come sorted by name, so that tables agree."""
    path = Path(path)
    columns = _parquet_columns(path) if file_format(path) == "parquet" else _text_columns(path)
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
    names = sorted(name for name, values in columns.items() if not _is_label(name, values))
    if not names:
        raise InputError(f"{path}: has no column of numbers to use as a feature")
    epochs = int(rows.max()) + 1
    check_count(path, epochs * len(names), MAX_FEATURE_VALUES, "feature values")
    values = np.full((epochs, len(names)), np.nan)
    for i, name in enumerate(names):
        values[rows, i] = columns[name]
    values[np.isinf(values)] = np.nan
    return FeatureTable(onsets.min() + epoch * np.arange(epochs), values, tuple(names))


def check_no_label_leak(path: Path | str, table: FeatureTable, labels: Integers) -> None:
    """Refuse a column that is the (epochs,) labels in another coding, whatever its name."""
    for name, column in zip(table.names, table.values.T, strict=True):
        known = (labels >= 0) & ~np.isnan(column)
        codes, stages = np.unique(column[known]), np.unique(labels[known])
        # With few epochs or many values, a column may match the labels by chance.
        if len(stages) < 3 or len(codes) > min(len(stages) + 2, known.sum() / 10):
            continue
        if all(np.ptp(labels[known & (column == code)]) == 0 for code in codes):
            raise InputError(f"{path}: the column {name!r} gives the stages away; remove it")


def _is_label(name: str, values: Floats) -> bool:
    """`stage_2nd_scorer` holds codes; `classic_ratio` does not."""
    return bool(_LABEL_WORDS.search(name)) and bool(
        np.array_equal(values, np.round(values), equal_nan=True)
    )


def _grid_rows(path: Path, onsets: Floats, epoch: float) -> Integers:
    """(rows,) each row's place on the grid of epochs that starts at the earliest onset."""
    if len(onsets) == 0:
        raise InputError(f"{path}: the table has no rows")
    if not (onsets >= 0).all():
        row = np.argmin(onsets >= 0) + 1
        raise InputError(f"{path}: the onset of data row {row} is blank or negative")
    check_seconds(path, onsets.max())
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


def _text_columns(path: Path) -> dict[str, Floats]:
    table = find_table(path, read_lines(path), lambda names: "onset" in names)
    if table is None:
        return {}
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
    return {names[i]: column for i, column in zip(numeric, values.T, strict=True)}


def _parquet_columns(path: Path) -> dict[str, Floats]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with opened(path) as file:
        try:
            parquet = pq.ParquetFile(file)
            size = parquet.metadata.num_rows * parquet.metadata.num_columns
            check_count(path, size, MAX_FEATURE_VALUES, "feature values")
            table = parquet.read(use_threads=False)
            names = [column_name(name) for name in table.column_names]
        except (pa.ArrowException, OSError, UnicodeError):
            raise InputError(f"{path}: a damaged Parquet file") from None
    check_distinct(path, names)
    columns = {}
    for name, column in zip(names, table.columns, strict=True):
        if _NO_FEATURE.fullmatch(name):
            continue
        try:
            columns[name] = column.cast(pa.float64(), safe=False).to_numpy()
        except pa.ArrowException:
            if any(_NUMBER.fullmatch(str(cell)) for cell in column.to_pylist()):
                raise InputError(f"{path}: the column {name!r} mixes numbers and text") from None
    return columns

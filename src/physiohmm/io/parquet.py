"""Writing Parquet."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.signals.table import FeatureTable

if TYPE_CHECKING:
    import pandas as pd

UNCALIBRATED = "uncalibrated_channels"
"""The key in a DataFrame's `attrs` that names the channels whose microvolts are unknown."""


def write_features(path: Path, table: FeatureTable) -> None:
    """A column `onset`, and one for each feature. Equal tables give equal bytes."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    def array(values: Floats) -> pa.Array:
        # `pa.array` would import pandas, which takes longer than writing a batch of tables.
        buffer = pa.py_buffer(np.ascontiguousarray(values, float))
        return pa.Array.from_buffers(pa.float64(), len(values), [None, buffer])

    columns = table.columns()
    metadata = {"PANDAS_ATTRS": json.dumps({UNCALIBRATED: table.uncalibrated})}
    arrays = [array(values) for values in columns.values()]
    arrow = pa.Table.from_arrays(arrays, list(columns), metadata=metadata)
    pq.write_table(arrow, path, use_dictionary=False)


class ChunkWriter:
    """Writes one long table from DataFrames with the same columns. Without any there is no file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._writer: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._writer:
            self._writer.close()

    def write(self, rows: pd.DataFrame) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        arrow = pa.Table.from_pandas(rows, preserve_index=False).replace_schema_metadata()
        self._writer = self._writer or pq.ParquetWriter(
            self._path, arrow.schema, compression="zstd"
        )
        self._writer.write_table(arrow)

"""Writing a recording's features as Parquet."""

import json
from pathlib import Path

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.signals.table import FeatureTable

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

import pytest

from cohorts import write_night


@pytest.fixture
def rows(tmp_path):
    """Four synthetic subjects' feature tables and hypnograms, as rows of a sheet."""
    return [write_night(tmp_path, seed) for seed in range(4)]

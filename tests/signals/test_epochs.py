import numpy as np
import pytest

from physiohmm.signals.epochs import epoch_onsets, pieces, runs


@pytest.mark.parametrize(
    ("duration", "epoch", "count"), [(90, 30, 3), (89.99, 30, 2), (29, 30, 0), (0.3, 0.1, 3)]
)
def test_only_whole_epochs_count(duration, epoch, count):
    assert epoch_onsets(duration, epoch) == pytest.approx([i * epoch for i in range(count)])


def test_runs_include_those_at_either_end():
    assert runs(np.array([1, 1, 0, 1, 0, 0, 1], dtype=bool)).tolist() == [[0, 2], [3, 4], [6, 7]]


def test_an_epoch_shorter_than_a_piece_is_one_piece():
    assert pieces(np.zeros((2, 30)), 100).shape == (2, 1, 30)
    assert pieces(np.zeros((2, 301)), 100).shape == (2, 3, 100)

"""A recording's median intervals, against marks that were placed by hand."""

import numpy as np
import pytest

from physiohmm.models.prediction import Outcome, Prediction
from physiohmm.signals.annotations import Annotations
from physiohmm.tasks.waves.cycle import LABELS
from physiohmm.tasks.waves.task import WavesTask


@pytest.mark.parametrize(("n_with_p", "pr"), [(10, 160), (5, 160), (4, np.nan), (0, np.nan)])
def test_stray_p_waves_give_no_median_pr(n_with_p, pr):
    rows = [(beat - 0.16, 0.1, 0) for beat in range(1, n_with_p + 1)]
    rows += [row for beat in range(1, 11) for row in ((beat, 0.09, 1), (beat + 0.2, 0.2, 2))]
    onsets, durations, labels = np.array(sorted(rows)).T
    marks = Annotations(onsets, durations, labels.astype(int), LABELS)
    prediction = Prediction(marks, np.eye(3)[marks.labels], details={"unusable": np.empty((0, 2))})
    outcome, task = Outcome("r", "s", prediction, None), WavesTask()
    for medians in (task.summary(outcome)["model"], task.tables([outcome])["intervals"].iloc[0]):
        assert [medians["pr_ms"], medians["qt_ms"]] == pytest.approx([pr, 400], nan_ok=True)

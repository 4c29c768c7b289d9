"""What a study measures of each recording's heart."""

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.evaluation.agreement import ratio
from physiohmm.measures.heartbeats import Heartbeats, rhythm_summary
from physiohmm.measures.hrv import hrv
from physiohmm.measures.irregularity import irregular_spans
from physiohmm.measures.night import Night
from physiohmm.signals.epochs import runs

MOST_IRREGULAR = 80.0  # percent; what is left then is likelier overlooked than sinus rhythm


def heart_summary(beats: Heartbeats) -> dict[str, float]:
    """Heart rate, ectopy, the `irregular_share` of the time, and HRV in the rest."""
    share, excluded = _irregularity(beats)
    return rhythm_summary(beats) | {"irregular_share": share} | hrv(beats, excluded=excluded)


def hrv_by_stage(beats: Heartbeats, night: Night) -> dict[str, float]:
    """The `irregular_share`, and HRV in each stage of a night with one path, as in `rmssd_N2`."""
    share, excluded = _irregularity(beats)
    measures = {"irregular_share": share}
    for stage, name in enumerate(night.stages.names):
        bouts = night.start + night.epoch * runs(night.paths[0] == stage)
        measures |= {f"{key}_{name}": value for key, value in hrv(beats, bouts, excluded).items()}
    return measures


def _irregularity(beats: Heartbeats) -> tuple[float, Floats]:
    """The percentage of the analysed time that is irregular, and the spans that HRV leaves out."""
    spans, rr = irregular_spans(beats), np.where(beats.whole, beats.rr, 0)
    share = float(100 * ratio(rr[beats.touches(spans)].sum(), rr.sum()))
    return share, np.array([[0, np.inf]]) if share > MOST_IRREGULAR else spans

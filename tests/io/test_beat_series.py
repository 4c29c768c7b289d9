"""RR intervals and beat times, in the layouts that monitors and HRV programs export."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from physiohmm.errors import InputError
from physiohmm.io.beat_series import read_beat_series

RR = np.random.default_rng(0).integers(700, 1100, 60)
RR[30] = 2900  # A pause is no gap.
ENDS = RR.cumsum()
START = datetime(2021, 3, 4, 23, 59, 40)


def rows(pattern, ends=ENDS):
    return "".join(
        pattern.format(
            ms=ms,
            s=ms / 1000,
            end=end / 1000,
            begin=(end - ms) / 1000,
            unix=1_600_000_000_000 + end,
            at=START + timedelta(milliseconds=int(end)),
        )
        + "\n"
        for ms, end in zip(RR, ends, strict=True)
    )


KUBIOS = (
    "Kubios HRV - Results\nFile name: Doe, Jane.txt\n"
    + "Mean RR (ms):,812,\n" * 120
    + "TIME-VARYING RESULTS\n,Time,Mean RR,SDNN,\n,(hh:mm:ss),(ms),(ms),\n,00:02:30,812,40,\n\n"
    + "RR INTERVAL DATA and SPECTRUM ESTIMATES\n\n,SAMPLE 1,\n,RR Data,,FFT spectrum,,AR,\n"
    + ",Time,RR interval,Frequency,PSD,Frequency,PSD,\n,(s),(s),(Hz),(s^2/Hz),(Hz),(s^2/Hz),\n\n"
    + rows(",{end},{s},0.1,0.2,0.1,0.3,")
    + ",,,0.4,0.2,0.4,0.3,\n"
)
LAYOUTS = {
    "bare": rows("{ms}"),
    "seconds": rows("{s}"),
    "decimal commas": rows("{s}").replace(".", ","),
    "titled": "Morning reading\n\n" + rows("{ms}"),
    "headed": "RR intervals (ms)\n" + rows("{ms}"),
    "commented heading": "# rr_ms\n" + rows("{ms}"),
    "two columns": rows("{end}\t{ms}"),
    "two columns, spaced": rows("  {end}   {s}"),
    "stamped at the start": "time,rr\n" + rows("{begin},{ms}"),
    "unix stamps": "timestamp, rr, since_start\n" + rows("{unix}, {ms}, {end}"),
    "among samples": "time,ecg,hr,rr\n" + rows("{begin},0.1,,\n{end},0.9,70,{ms}"),
    "polar flow": "duration,offline\n" + rows("{ms},false"),
    "polar logger": "Phone timestamp;RR-interval [ms]\n" + rows("{at:%Y-%m-%dT%H:%M:%S.%f};{ms}"),
    "polar hrm": "[Params]\nStartTime=23:59:40.0\nInterval=238\n\n[HRData]\n" + rows("{ms}") + "0",
    "kubios": KUBIOS,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(text_file, layout):
    series = read_beat_series(text_file(LAYOUTS[layout]))
    assert series.times == pytest.approx([0, *ENDS / 1000])
    assert series.source.startswith("RR intervals")
    assert not len(series.gaps)
    if layout in ("polar logger", "polar hrm"):
        assert series.start.seconds == pytest.approx(86_380)
        assert series.start.date is None
    else:
        assert series.start is None


@pytest.mark.parametrize(
    "text",
    [
        rows("{end}"),
        "time (s)\n" + rows("{end}"),
        "onset\tlabel\n" + rows("{end}\tn/a"),
        "R peaks (ms)\n" + "\n".join(map(str, ENDS)),
    ],
)
def test_beat_times(text_file, text):
    series = read_beat_series(text_file(text))
    assert series.times == pytest.approx(ENDS / 1000)
    assert (series.source, series.labelled) == ("beat times", False)


def test_a_steady_rhythm_is_no_list_of_times(text_file):
    assert read_beat_series(text_file("800\n" * 30 + "801\n")).times[-1] == pytest.approx(24.801)


def test_stamps_show_a_dropout_but_not_a_late_packet(text_file):
    late = np.random.default_rng(1).integers(0, 300, len(RR))
    late[10:13] += [2500, 1600, 700]
    stamps = ENDS + late + 40_000 * (np.arange(len(RR)) >= 45)
    text = "date,rr\n" + rows("{at:%d/%m/%Y %I:%M:%S.%f %p},{ms}", stamps)
    series = read_beat_series(text_file(text))
    assert series.gaps == pytest.approx(ENDS[44] / 1000 + np.array([[0, 40]]), abs=0.3)
    assert np.delete(np.diff(series.times), 45) == pytest.approx(RR / 1000)


def test_offline_intervals_are_a_gap(text_file):
    text = "duration,offline\n800,false\n900,false\n2000,true\n2000,true\n700,false\n"
    series = read_beat_series(text_file(text))
    assert series.times == pytest.approx([0, 0.8, 1.7, 5.7, 6.4])
    assert series.gaps == pytest.approx(np.array([[1.7, 5.7]]))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("800\n801\n803\n", "beat times or RR intervals"),
        ("72\n75\n71\n", "no human RR interval"),
        ("RR (s)\n800\n790\n", "no human RR interval in seconds"),
        ("800\n-790\n810\n", "line 2"),
        ("800\nNaN\n790\n810\n", "line 2"),
        ("800\n79o\n810\n", "line 2"),
        ("812\n1,023\n790\n", "decimals or thousands"),
        ("ECG\n995\n990\n1011\n", "EDF or WFDB"),
        ("time,ecg\n0,995\n0.004,990\n0.008,1011\n", "EDF or WFDB"),
        ("Time,HR (bpm)\n0,70\n1,72\n2,71\n", "heart rate"),
        ("0\t995\n0.004\t990\n0.008\t1011\n", "its times span"),
        ("812\n1.023\n790\n", "line 2: too short"),
        ("812\n#DIV/0!\n790\n", "line 2"),
        ("time,rr\n1,800\n1.8,790\nTotal,1590\n", "line 4"),
        ("a,b,c\n1,800,3\n2,790,3\n", "no column is named"),
        ("Time,RR interval,Time,RR interval\n1,800,9,790\n", "2 columns"),
        ("[Params]\nInterval=5\n[HRData]\n72\n75\n", "R-R mode"),
        ("rr\n", "fewer than two"),
        ("Dear reader\n", "no column"),
        (rows("{unix}"), "limit of 14 days"),
        ("\n".join(map(str, ENDS)), "give seconds"),
    ],
    ids=lambda text: text[:20],
)
def test_faults(text_file, text, cause):
    with pytest.raises(InputError, match=cause):
        read_beat_series(text_file(text))

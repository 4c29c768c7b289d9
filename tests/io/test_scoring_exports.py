import numpy as np
import pytest

from physiohmm.errors import InputError
from physiohmm.io.hypnograms import read_hypnogram
from physiohmm.io.stages import stage_set
from physiohmm.signals.clock import ClockTime

NIGHT = ("23:59:00", "23:59:30", "00:00:00")


def read(path, epochs=5, **options):
    onsets = None if epochs is None else 30.0 * np.arange(epochs)
    hypnogram = read_hypnogram(path, stage_set("rk"), epoch=30, onsets=onsets, **options)
    return "".join("W1234R?"[label] for label in hypnogram.labels)


def nsrr(*events):
    listed = "".join(
        f"<ScoredEvent><EventConcept>{concept}</EventConcept><Start>{start}</Start>"
        f"<Duration>{duration}</Duration></ScoredEvent>\n"
        for concept, start, duration in events
    )
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        f"<PSGAnnotation><ScoredEvents>{listed}</ScoredEvents></PSGAnnotation>"
    )


def profusion(codes, epoch=30):
    listed = "".join(f"<SleepStage>{code}</SleepStage>" for code in codes)
    return (
        f"<CMPStudyConfig><EpochLength>{epoch}</EpochLength><ScoredEvents><ScoredEvent>"
        "<Name>Hypopnea</Name><Start>3.5</Start><Duration>12</Duration></ScoredEvent>"
        f"</ScoredEvents><SleepStages>{listed}</SleepStages></CMPStudyConfig>"
    )


def remlogic(times=NIGHT):
    rows = [f"{t}\tSLEEP-{s}\t30\n" for t, s in zip(times, ["S0", "S4", "REM"], strict=True)]
    header = "Time [hh:mm:ss]\tEvent\tDuration[s]\n"
    return "".join(["RemLogic Event Export\nPatient:\tX\n\nSLEEP-S0\n\n", header, *rows])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_nsrr(text_file, encoding):
    text = nsrr(
        ("Recording Start Time", 0, 150),
        ("Hypopnea|Hypopnea", 40.5, 12),
        ("Wake|0", 0, 30),
        ("Stage 4 sleep|4", 30, 60),
        ("Unscored|9", 90, 30),
        ("REM sleep|5", 120, 30),
    )
    assert read(text_file(text, encoding=encoding)) == "W44?R"


def test_profusion_has_its_own_codes_and_epochs(text_file):
    assert read(text_file(profusion("01495")), coding="ucddb") == "W14?R"
    assert read(text_file(profusion("000555", epoch=20))) == "WWRR?"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (profusion("07"), "'7' is none of Profusion's"),
        (profusion("01", epoch=""), "EpochLength"),
        (profusion("01", epoch=-30), "negative"),
        (profusion("01")[:-5], "damaged XML"),
        (nsrr(("Wake|0", "nan", 30)), "Start"),
        (nsrr(("Wake|0", 0, "1e300")), "limit"),
        (nsrr(), "none of its 0 labels"),
        ("<html></html>", "neither"),
        (remlogic(("01:59:30", "03:00:00", "03:00:30")), "line 8.*daylight"),
        (remlogic(("02:59:30", "02:00:00", "02:00:30")), "line 8.*daylight"),
        (remlogic(("23:59", "0", "0")), "line 7.*hh:mm:ss"),
    ],
)
def test_faulty_exports(text_file, text, cause):
    with pytest.raises(InputError, match=f"file.txt.*{cause}"):
        read(text_file(text))


def test_xml_reads_no_other_file(text_file):
    other = text_file("0", "other.txt")
    entity = f'<!DOCTYPE x [<!ENTITY e SYSTEM "{other.as_uri()}">]>'
    with pytest.raises(InputError, match="damaged XML"):
        read(text_file(entity + profusion(["&e;"])))


@pytest.mark.parametrize(
    "times",
    [
        NIGHT,
        ("23.59.00", "23.59.30", "00.00.00"),
        ("11:59:00 PM", "11:59:30 PM", "12:00:00 AM"),
        ("2020-03-04T23:59:00.000", "2020-03-04T23:59:30.000", "2020-03-05T00:00:00.000"),
    ],
)
def test_remlogic_is_aligned_by_clock_across_midnight(text_file, times):
    assert read(text_file(remlogic(times)), start=ClockTime(86_280)) == "??W4R"


def test_remlogic_scoring_may_begin_late_in_a_day_long_recording(text_file):
    labels = read(text_file(remlogic()), 2880, start=ClockTime(9 * 3600))
    assert labels.index("W4R") == 15 * 120 - 2


def test_remlogic_is_never_aligned_by_guess(text_file):
    path = text_file(remlogic())
    assert read(path, None) == "W4R"
    for start in (None, ClockTime(0)):
        with pytest.raises(InputError, match="no start time"):
            read(path, start=start)
    with pytest.raises(InputError, match="more than one day"):
        read(path, 2 * 2880, start=ClockTime(9 * 3600))

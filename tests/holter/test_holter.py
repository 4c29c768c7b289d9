"""`physiohmm ecg` and `analyze_ecg`, on hearts whose every beat is known."""

import datetime
import html
import re
from base64 import b64decode

import edfio
import mne
import numpy as np
import pytest

import physiohmm
from physiohmm.cli.main import main
from physiohmm.errors import InputError
from physiohmm.evaluation.matching import match
from physiohmm.io.exports import read_table
from physiohmm.io.physionet import read_marks
from physiohmm.io.wfdb_annotations import write_wfdb_annotations
from physiohmm.signals.recording import Channel, Recording

RATE = 250
PAUSE_AT, LEAD_OFF, NOISE, AF = 30, (60, 80), (110, 130), (180, 300)
# The centre and SD in seconds from the R peak, and the height in microvolts.
P_WAVE = (-0.16, 0.022, 150)
QRST = ((-0.025, 0.008, -100), (0, 0.011, 1100), (0.027, 0.009, -250), (0.25, 0.045, 300))


def heart(seconds, af=(0, 0), pause_at=np.inf):
    """Beat times: breathing sinus rhythm, with fibrillation and a pause of 3 s."""
    rng, times = np.random.default_rng(0), [0.5]
    while times[-1] < seconds - 1.5:
        now = times[-1]
        rr = 0.85 + 0.03 * np.sin(2 * np.pi * 0.25 * now) + rng.normal(0, 0.008)
        if af[0] <= now < af[1]:
            rr = 0.35 + rng.gamma(4, 0.08)
        if now >= pause_at:
            rr, pause_at = 3.0, np.inf
        times.append(now + rr)
    return np.array(times)


def ecg_of(beats, seconds, af=(0, 0)):
    times = np.arange(seconds * RATE) / RATE
    ecg = np.random.default_rng(1).normal(0, 10, len(times))
    for beat in beats:
        near = slice(*times.searchsorted([beat - 0.4, beat + 0.6]))
        for centre, width, height in QRST if af[0] < beat <= af[1] else (P_WAVE, *QRST):
            ecg[near] += height * np.exp(-0.5 * ((times[near] - beat - centre) / width) ** 2)
    return ecg


def write_edf(path, signals):
    edfio.Edf(
        [edfio.EdfSignal(x, RATE, label=n, physical_dimension="uV") for n, x in signals.items()],
        patient=edfio.Patient(code="MRN4711", name="Jane_Doe"),
        recording=edfio.Recording(startdate=datetime.date(2019, 7, 23)),
        starttime=datetime.time(23, 57),
    ).write(path)
    return path


def inside(times, span, margin=0):
    return (times > span[0] + margin) & (times < span[1] - margin)


def text_of(report):
    """The page with its figures as SVG."""
    pattern = r"data:image/svg\+xml;base64,([^\"]*)"
    page = re.sub(pattern, lambda svg: b64decode(svg[1]).decode(), report.read_text("utf-8"))
    return re.sub(r"base64,[^\"]*", "", page)


@pytest.fixture(scope="module")
def holter(tmp_path_factory):
    """The true beats, and the command's folder, of an ECG with every kind of stretch."""
    beats, folder = heart(360, AF, PAUSE_AT), tmp_path_factory.mktemp("holter")
    ecg = ecg_of(beats, 360, AF)
    ecg[LEAD_OFF[0] * RATE : LEAD_OFF[1] * RATE] = 0
    ecg[NOISE[0] * RATE : NOISE[1] * RATE] = np.random.default_rng(2).normal(0, 500, 20 * RATE)
    path = write_edf(folder / "=<i>day.edf", {"Resp": np.sin(ecg), "ECG <b>$x$": ecg})
    assert main(["ecg", str(path), "--out", str(folder / "out")]) == 0
    return beats, folder / "out"


def test_beats_are_found_outside_unusable_signal(holter):
    truth, out = holter
    beats, unusable = read_table(out / "beats.tsv"), read_table(out / "unusable.tsv")
    spans = np.column_stack([unusable.onset, unusable.onset + unusable.duration])
    assert spans == pytest.approx(np.array([LEAD_OFF, NOISE]), abs=4)
    clear = truth[~inside(truth, spans[0], -0.2) & ~inside(truth, spans[1], -0.2)]
    assert (match(clear, beats.onset.to_numpy(), 0.01) >= 0).all()
    assert (match(beats.onset.to_numpy(), truth, 0.01) >= 0).all()
    marks = read_marks(out / "=<i>day.beats")
    assert marks.times == pytest.approx(beats.onset.to_numpy(), abs=0.001)
    assert list(marks.symbols) == beats.label.tolist()


def test_unusable_signal_is_no_pause_and_no_af(holter):
    summary, findings, episodes = (
        read_table(holter[1] / f"{name}.tsv") for name in ("summary", "findings", "episodes")
    )
    assert findings[findings.label == "pause"].duration.tolist() == pytest.approx([3], abs=0.01)
    assert episodes.label.tolist() == ["AF"]
    assert [episodes.onset[0], episodes.onset[0] + episodes.duration[0]] == pytest.approx(
        AF, abs=25
    )
    assert summary.analysed_minutes[0] == pytest.approx(320 / 60, abs=0.3)
    assert summary.AF_analysed_minutes[0] <= 320 / 60
    assert summary.AF_burden[0] == pytest.approx(100 * 2 / summary.AF_analysed_minutes[0], abs=15)


def test_af_has_no_pr_no_supraventricular_ectopy_and_no_hrv(holter):
    truth, out = holter
    intervals, summary = read_table(out / "intervals.tsv"), read_table(out / "summary.tsv").iloc[0]
    in_af = intervals[inside(intervals.onset, AF, 25)]
    assert in_af.pr_ms.isna().all()
    assert in_af.qrs_ms.notna().mean() > 0.9
    assert "S" not in set(in_af.label)
    # A Gaussian wave begins and ends about 2.5 SD from its centre.
    assert summary[["pr_ms", "qrs_ms", "qt_ms"]].tolist() == pytest.approx([170, 95, 405], abs=30)
    assert summary.sdnn == pytest.approx(1000 * np.diff(truth[truth < 30]).std(), abs=15)


def test_hours_follow_the_clock_and_add_up(holter):
    hours, summary = (read_table(holter[1] / f"{name}.tsv") for name in ("hours", "summary"))
    assert hours.clock.tolist() == ["23:57:00", "00:00:00"]
    for name in ("beats", "pauses", "S_beats", "V_beats", "AF_minutes"):
        assert hours[name].sum() == pytest.approx(summary[name][0])


def test_the_report_shows_each_finding_and_no_patient(holter):
    out = holter[1]
    page = text_of(out / "report.html")
    order = ["Not for diagnosis", "Heart rate", "<h2>Trends", "Tachogram", "Poincaré", "<h2>Strips"]
    assert sorted(order, key=page.index) == order
    for strip in ("Pause of 3.00 s", "Onset of the longest AF", "Longest unusable stretch"):
        assert strip in page
    assert "In AF" in page
    assert html.escape("ECG <b>$x$") in page
    assert not re.search("<[bi]>", page)
    assert (out / "summary.tsv").read_text().splitlines()[1].startswith("'=<i>day\t")
    tables = "".join(file.read_text() for file in out.glob("*.tsv"))
    assert not re.search("Jane|MRN|2019-|JUL", page + tables)


def test_no_file_is_overwritten(tmp_path, capsys):
    np.savetxt(tmp_path / "beats.tsv", heart(60))
    before = (tmp_path / "beats.tsv").read_bytes()
    assert main(["ecg", str(tmp_path / "beats.tsv"), "--out", str(tmp_path)]) == 1
    assert "exists already" in capsys.readouterr().err
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


def test_rr_intervals_give_what_they_allow(tmp_path, monkeypatch, capsys):
    rr = np.rint(1000 * np.diff(heart(600)))
    monkeypatch.chdir(tmp_path)
    np.savetxt("strap.txt", np.insert(rr, 300, 45_000), "%d")
    assert main(["ecg", "strap.txt", "--overnight"]) == 0
    assert "Ventricular ectopy: unknown" in capsys.readouterr().out
    summary = read_table(tmp_path / "strap-ecg/summary.tsv").iloc[0]
    assert summary[["V_beats", "S_burden", "paced_share", "qt_ms", "clock"]].isna().all()
    assert summary[["pauses", "AF_minutes", "unusable_minutes"]].tolist() == [0, 0, 0.75]
    assert summary.sdnn == pytest.approx(rr.std(ddof=1))
    assert summary.mean_heart_rate == pytest.approx(60_000 / rr.mean())
    assert "apnea_minutes" in summary
    assert read_table(tmp_path / "strap-ecg/beats.tsv").label.isna().all()
    assert "Strips" not in (tmp_path / "strap-ecg/report.html").read_text("utf-8")


def test_classes_are_taken_from_an_annotation_unless_all_are_alike(tmp_path):
    times = heart(120)
    symbols = np.full(len(times), "N")
    write_wfdb_annotations(tmp_path / "r.qrs", zip(times, symbols, [""] * len(times), strict=True))
    assert physiohmm.analyze_ecg(tmp_path / "r.qrs").summary.V_beats.isna().all()
    symbols[[10, 11, 40, 41, 42]], symbols[70] = "V", "A"
    write_wfdb_annotations(tmp_path / "r.atr", zip(times, symbols, [""] * len(times), strict=True))
    analysis = physiohmm.analyze_ecg(tmp_path / "r.atr")
    assert analysis.findings.label.tolist() == ["V couplet", "V run"]
    assert analysis.summary.loc[0, ["V_beats", "S_beats"]].tolist() == [5, 1]


def test_af_throughout_leaves_hrv_apnea_and_supraventricular_ectopy_unknown(tmp_path):
    times = heart(3600, af=(0, 3600))
    symbols = np.where(np.diff(times, prepend=-1) < 0.5, "A", "N")
    write_wfdb_annotations(tmp_path / "r.atr", zip(times, symbols, [""] * len(times), strict=True))
    analysis = physiohmm.analyze_ecg(tmp_path / "r.atr", overnight=True)
    summary = analysis.summary.iloc[0]
    assert summary.AF_burden > 95
    assert summary[["sdnn", "rmssd", "apnea_minutes", "S_beats"]].isna().all()
    assert set(analysis.beats.label) == {"N"}


def test_a_recovering_amplifier_is_no_pause():
    beats = heart(40)
    gain = np.interp(
        np.arange(40 * RATE) / RATE, [15, 15.1, 20, 20.1, 24, 28], [1, 0, 0, 0.3, 0.3, 1]
    )
    ecg = gain * ecg_of(beats, 40) + np.random.default_rng(3).normal(0, 10, len(gain))
    analysis = physiohmm.analyze_ecg(Recording(40, ecg=[Channel("II", ecg, RATE)]))
    assert analysis.summary.loc[0, ["pauses", "gaps"]].tolist() == [0, 1]
    assert analysis.unusable.duration.sum() == pytest.approx(6, abs=1.5)
    assert "asystole" in analysis.notes[0]


def test_ten_seconds(tmp_path):
    beats = heart(10)
    ecg = ecg_of(beats, 10)
    path = write_edf(tmp_path / "rest.edf", {"I": ecg[::-1], "II": ecg, "V1": ecg[::-1]})
    assert main(["ecg", str(path), "--out", str(tmp_path / "out")]) == 0
    summary = read_table(tmp_path / "out/summary.tsv").iloc[0]
    assert (summary.channel, summary.beats) == ("II", len(beats))
    assert summary.pr_ms == pytest.approx(170, abs=30)
    assert summary[["sdnn", "AF_burden", "min_heart_rate"]].isna().all()

    info = mne.create_info(["chest", "II"], RATE, ["ecg", "misc"])
    raw = mne.io.RawArray(np.array([ecg, ecg[::-1]]) / 1e6, info, verbose="error")
    assert physiohmm.analyze_ecg(raw).beats.onset.to_numpy() == pytest.approx(beats, abs=0.01)


@pytest.mark.parametrize(
    ("names", "gain", "cause"),
    [
        (["V2", "V5"], 1, "several channels may be the ECG; choose one of 'V2', 'V5'"),
        (["Resp", "C3"], 1, "no channel is named as an ECG"),
        (["ECG"], 0, "no usable ECG"),
    ],
)
def test_faulty_recordings(tmp_path, capsys, names, gain, cause):
    path = write_edf(tmp_path / "r.edf", dict.fromkeys(names, gain * ecg_of(heart(10), 10)))
    assert main(["ecg", str(path), "--out", str(tmp_path / "out")]) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (np.arange(100) / 10, {}, "rodent"),
        (np.ones((2, 9)), {}, "one dimension"),
        ([800, 790, 810], {"ecg": "II"}, "no channel"),
        (7, {}, "a path or an mne.io.Raw"),
    ],
)
def test_faulty_arguments(source, options, cause):
    with pytest.raises(InputError, match=cause):
        physiohmm.analyze_ecg(source, **options)


def test_a_real_record_agrees_with_its_annotators(real_data):
    """The built-in models were trained on this record, so it checks only how they are joined."""
    found = physiohmm.analyze_ecg(real_data / "mitdb/100.hea")
    reference = physiohmm.analyze_ecg(real_data / "mitdb/100.atr")
    assert (match(found.beats.onset.to_numpy(), reference.beats.onset.to_numpy()) >= 0).all()
    summary = found.summary.iloc[0]
    assert summary[["beats", "S_beats", "V_beats"]].tolist() == pytest.approx([2273, 33, 1], abs=3)
    assert summary[["channel", "pauses", "AF_minutes"]].tolist() == ["MLII", 0, 0]
    assert summary.rmssd == pytest.approx(reference.summary.rmssd[0], rel=0.1)


def test_samples_are_not_taken_for_beats(tmp_path):
    with pytest.raises(InputError, match="look like samples of an ECG"):
        physiohmm.analyze_ecg(np.rint(1024 + ecg_of(heart(20), 20) / 5))
    (path := tmp_path / "pulse.csv").write_text(
        "time,pulse\n" + "".join(f"{second},{70 + second % 4}\n" for second in range(60))
    )
    with pytest.raises(InputError, match="holds samples and not beats"):
        physiohmm.analyze_ecg(path)


def test_a_short_ecg_that_may_be_af_has_no_pr_and_no_supraventricular_beats():
    lead = Channel("II", ecg_of(heart(10, (0, 10)), 10, (0, 10)), RATE)
    analysis = physiohmm.analyze_ecg(Recording(10, ecg=[lead]))
    assert analysis.summary[["pr_ms", "S_beats", "AF_burden"]].isna().all(axis=None)
    assert "too short to judge AF" in analysis.notes[0]

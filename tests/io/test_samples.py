import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from physiohmm.errors import InputError
from physiohmm.io.samples import Sample, read_samples


@pytest.fixture
def sheet(text_file):
    text_file("x", "a.edf")
    return lambda text, **options: read_samples(text_file(text, **options))


def test_a_full_row(sheet, tmp_path):
    [sample] = sheet(
        "Study of 2020\n\nRecording;Signal ;EEG;Split;Lights off (s);Age\n"
        "n1;a.edf;C3-M2, C4-M1;Test;12,5;051\n;;;;;\n"
    )
    assert sample == Sample(
        "n1",
        "n1",
        signal=tmp_path / "a.edf",
        channels={"eeg": ("C3-M2", "C4-M1")},
        split="test",
        lights_off=12.5,
        extra={"Age": "051"},
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["001", "NA", "night 1.v2", "Müller", "Ærø_é", "1e3"])
def test_names_are_kept_as_typed(sheet, name, encoding):
    [sample] = sheet(f"recording,subject,beats\r\n{name},{name},a.edf\r\n", encoding=encoding)
    assert (sample.recording, sample.subject) == (name, name)


@given(st.text(st.characters(categories=["L", "Sc"]), min_size=1, max_size=9))
@example("€")
@example("Иван")
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_utf8_is_never_taken_for_another_encoding(sheet, name):
    assert sheet(f"recording,signal\n{name},a.edf\n")[0].recording == name


@pytest.mark.parametrize("name", ["", "a/b", "a\\b", "..", "a\x07", "#old", "x" * 300])
def test_unsafe_names(sheet, name):
    with pytest.raises(InputError, match="line 2: the recording name"):
        sheet(f"recording\tannotation\n{name}\ta.edf\n")


@pytest.mark.parametrize(
    "column", ["anotation", "subjects", "Subject ID", "patient", "hypnogram", "spilt", "EKG"]
)
def test_a_misspelt_column(sheet, column):
    with pytest.raises(InputError, match="Did you mean"):
        sheet(f"recording\tsignal\t{column}\nn\ta.edf\tx\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("recording,signal\nn,a.edf\nN,a.edf", "listed twice"),
        ("recording,subject,signal\na,s1,a.edf\nb,S1,a.edf", "Spell it alike"),
        ("recording,signal\na,b.edf\nb,c.edf", "(?s)b.edf.*c.edf"),
        ("recording,signal,split\na,a.edf,dev", "train or test"),
        ("recording,signal,eeg,eog\na,a.edf,C3,C4,", "5 cells"),
        ('recording,signal\n"a,a.edf\nb,a.edf', "quotation"),
        ("recording,signal,lights_off\na,a.edf,23:00", "not a plain number"),
        ("recording,signal,lights_off,lights_on\na,a.edf,9,3", "off before on"),
        ("recording,signal,Signal\na,a.edf,a.edf", "two columns"),
        ("recording,signal\na,", "names no signal"),
        ("recording,signal\n", "no rows"),
        ("name,signal\na,a.edf", "no header"),
    ],
)
def test_faulty_sheets(sheet, text, cause):
    with pytest.raises(InputError, match=cause):
        sheet(text)

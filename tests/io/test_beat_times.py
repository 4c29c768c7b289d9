import numpy as np
import pytest

from physiohmm.errors import InputError
from physiohmm.io.beats import read_beats


def test_only_beat_marks_count(tmp_path, text_file, wfdb):
    samples, symbols = np.array([0, 50, 100, 100, 150, 200]), ['"', "+", "N", "N", "~", "V"]
    notes = ["## a comment", "(N", "", "", "", ""]
    wfdb.wrann("r", "atr", samples, symbols, aux_note=notes, write_dir=tmp_path)
    with pytest.raises(InputError, match=r"r\.hea"):
        read_beats(tmp_path / "r.atr")
    text_file("r 0 100 1000 1:05:30 20/7/89\n", "r.hea")
    assert list(read_beats(tmp_path / "r.atr")) == [1, 2]


@pytest.mark.parametrize("text", ["0.5\n1.25\n", "Time (s)\r\n0,5\r\n\r\n1,25", "# R\n.5\n1.25\n"])
def test_text(text_file, text):
    assert list(read_beats(text_file(text))) == [0.5, 1.25]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("0.8\n0.7", "rise"), ("360\n720", "seconds"), ("1\nx", "line 2"), ("time\n", "no beats")],
)
def test_faulty_text(text_file, text, cause):
    with pytest.raises(InputError, match=cause):
        read_beats(text_file(text))

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.patches import Circle
from scipy.signal import freqz

from physiohmm.markov import Autoregressive
from physiohmm.models.transitions import NamedChain
from physiohmm.reporting.chains import write_chain
from physiohmm.reporting.document import Document
from physiohmm.reporting.groups import grouped
from physiohmm.tasks.segments.report import state_spectra
from physiohmm.wording import Estimate, listed, written

CHAIN = NamedChain(
    "abc", np.array([0.6, 0.3, 0.1]), np.array([[0.8, 0.2, 0], [0.3, 0.6, 0.1], [0.3, 0, 0.7]])
)


def groups_of(*cells, nights=1):
    names = {f"{row:02}": cell for row, cell in enumerate(cells)}
    found = grouped(names, {name: str(int(name) // nights) for name in names})
    return {group: [int(name) for name in own] for group, own in found.items()}


def test_many_numbers_are_split_in_thirds():
    assert groups_of("100", "20", "30,0", "40", "50", "9", "70", "NA") == {
        "up to 30": [5, 1, 2],
        "over 30, up to 50": [3, 4],
        "over 50": [6, 0],
        "not given": [7],
    }


def test_spellings_of_one_value_are_one_group():
    assert groups_of("f", "F ", "m", "m") == {"F": [1, 0], "m": [2, 3]}
    assert groups_of("10", "10.0", "2", "2") == {"2": [2, 3], "10": [0, 1]}


@pytest.mark.parametrize(
    "cells",
    [
        ["Ann", "Ann", "Bo", "Bo", "Cy", "Cy"],
        ["/a/x", "/b/y"] * 3,
        ["same"] * 6,
        [""] * 6,
        [str(19800101 + row // 2) for row in range(12)],
    ],
)
def test_names_paths_dates_and_constants_give_no_groups(cells):
    assert groups_of(*cells, nights=2) == {}


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.text(), min_size=1, max_size=3))
def test_any_names_give_distinct_files_in_the_folder(tmp_path_factory, names):
    folder = tmp_path_factory.mktemp("files")
    document = Document(folder, "")
    files = {document.file(f"by {name}", [{"a": 1}]).removeprefix("tables/") for name in names * 2}
    assert files == {path.name for path in folder.glob("tables/*")}
    assert len(files) == 2 * len(names)


def test_numbers_and_lists_in_words():
    assert [written(own) for own in (None, np.nan, -1e-9, 1234)] == [
        *["undefined"] * 2,
        "0.000",
        "1,234",
    ]
    assert Estimate(0.5, [None, None]).text() == "0.500"
    assert [Estimate(0, ends).sign for ends in ([1, 2], [-1, 2], [-2, -1], None)] == [1, 0, -1, 0]
    assert [listed("abcd"[:n], 3) for n in (1, 3, 4)] == ["a", "a, b and c", "a, b and 2 more"]


def test_merged_states_weigh_by_their_share_of_time():
    merged = CHAIN.merged(np.array([0, 1, 1]), "xy")
    np.testing.assert_allclose(merged.shares, [0.6, 0.4])
    np.testing.assert_allclose(merged.transitions, [[0.8, 0.2], [0.3, 0.7]])


def test_circle_area_is_time_and_arrow_width_is_probability(tmp_path, monkeypatch):
    document, drawn = Document(tmp_path, ""), []
    monkeypatch.setattr(
        document, "figure", lambda _, figure, __: drawn.extend(figure.axes[0].patches)
    )
    write_chain(document, "chain", CHAIN, ["red"] * 3, "")
    areas = np.array([own.radius**2 for own in drawn if isinstance(own, Circle)])
    np.testing.assert_allclose(areas / areas.sum(), CHAIN.shares)
    widths = np.array([own.get_arrowstyle().tail_width for own in drawn[3:]])
    np.testing.assert_allclose(widths / widths[0], np.array([0.2, 0.3, 0.1, 0.3]) / 0.2)


def test_a_state_has_the_spectrum_of_its_filter():
    emitted = Autoregressive([[0.0]], np.reshape([1.2, -0.7], (1, 2, 1, 1)), [[[3.0]]])
    cycles = np.linspace(0, 0.5, 20)
    response = freqz([1], [1, -1.2, 0.7], cycles, fs=1)[1]
    np.testing.assert_allclose(state_spectra(emitted, cycles), [3 * abs(response) ** 2])

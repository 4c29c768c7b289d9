"""Only what we wrote, and nobody has changed since, is ever deleted."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from physiohmm.errors import InputError
from physiohmm.io.atomic import replacing
from physiohmm.io.ledger import Ledger

NAMES = st.sampled_from(["a.tsv", "figures/b.svg", "figures/c.svg", "outdated/a.tsv"])


def publish(root, files, **options):
    with Ledger(root, "m").publishing(**options) as draft:
        for name, text in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_text(text)


def contents(root):
    files = (path for path in root.rglob("*") if path.is_file() and ".written" not in path.parts)
    return {path.relative_to(root).as_posix(): path.read_text() for path in files}


def test_ours_are_replaced_an_edit_is_kept_and_a_users_file_stays(tmp_path):
    publish(tmp_path, {"t/old": "1", "t/same": "1", "t/edited": "1"})
    (tmp_path / "t/edited").write_text("corrected")
    (tmp_path / "t/mine").write_text("mine")
    publish(tmp_path, {"t/same": "2", "t/edited": "2"})
    expected = {"t/same": "2", "t/edited": "2", "t/mine": "mine", "kept/t/edited": "corrected"}
    assert contents(tmp_path) == expected


@given(st.lists(st.tuples(st.sampled_from(["publish", "retire", "copy", "edit"]), NAMES)))
def test_no_order_of_events_loses_a_users_text(tmp_path_factory, events):
    root, typed = tmp_path_factory.mktemp("results"), set()
    for number, (event, name) in enumerate(events):
        if event == "publish":
            publish(root, {name.removeprefix("outdated/"): f"ours {number}"})
        elif event == "retire":
            Ledger(root, "m").retire("outdated")
        elif event == "copy":
            Ledger(root, "m").copy_edits()
        else:
            typed.discard(contents(root).get(name))  # A user may overwrite their own text.
            (root / name).parent.mkdir(exist_ok=True)
            (root / name).write_text(f"typed {number}")
            typed.add(f"typed {number}")
        texts = list(contents(root).values())
        assert typed <= set(texts)
        assert sum(text.startswith("ours") for text in texts) <= 2


def test_a_users_data_is_not_even_moved_for_simulated_data(tmp_path):
    (tmp_path / "night.edf").write_text("real")
    with pytest.raises(InputError, match="was not written by physiohmm"):
        publish(tmp_path, {"night.edf": "simulated"}, displace=False)
    assert contents(tmp_path) == {"night.edf": "real"}


def test_a_folder_that_holds_anything_is_never_replaced(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/mine").write_text("mine")
    with pytest.raises(OSError, match="not empty"), replacing(tmp_path / "data") as draft:
        draft.mkdir()
    assert contents(tmp_path) == {"data/mine": "mine"}

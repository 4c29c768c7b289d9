import io
import json
import zipfile

import numpy as np
import pytest

from markov.oracle import FAMILIES, KINDS, random_model
from physiohmm.errors import InputError
from physiohmm.io import archive
from physiohmm.io.atomic import replacing
from physiohmm.markov import Bank


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", KINDS)
def test_every_model_comes_back_whole(tmp_path, kind, family):
    model = random_model(kind, family, np.random.default_rng(0))
    archive.save(tmp_path / "a.npz", Bank({"only": model}))
    bank, sequences = archive.load(tmp_path / "a.npz"), [model.sample(30, 0)[0]]
    assert bank.scores(sequences)[0] == model.log_likelihood(sequences)
    archive.save(tmp_path / "b.npz", bank)
    assert (tmp_path / "a.npz").read_bytes() == (tmp_path / "b.npz").read_bytes()


@pytest.mark.parametrize(
    ("index", "message"),
    [
        ({"version": 99, "value": 1}, "format version 99"),
        ({"version": 1, "value": {"type": "Popen", "fields": {}}}, "'Popen' is not registered"),
        ({"version": 1, "value": {"array": 0}}, "allow_pickle"),
        ([], "damaged"),
    ],
)
def test_foreign_files_are_refused(tmp_path, index, message):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}], dtype=object))
    with zipfile.ZipFile(tmp_path / "x.npz", "w") as file:
        file.writestr("index.json", json.dumps(index))
        file.writestr("0.npy", pickled.getvalue())
    with pytest.raises(InputError, match=message):
        archive.load(tmp_path / "x.npz")


def test_a_cut_file_is_refused(tmp_path):
    archive.save(tmp_path / "a.npz", np.arange(1000))
    (tmp_path / "a.npz").write_bytes((tmp_path / "a.npz").read_bytes()[:-100])
    with pytest.raises(InputError, match=r"a\.npz: is damaged"):
        archive.load(tmp_path / "a.npz")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def write_until_the_disk_is_full():
        with replacing(tmp_path / "result") as draft:
            draft.write_text("half")
            raise OSError(28, "No space left on device")

    (tmp_path / "result").write_text("old")
    with pytest.raises(OSError, match="No space"):
        write_until_the_disk_is_full()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"result": "old"}


@pytest.mark.parametrize("shape", [(10**12,), (0, 10**12), (10**6, 10**6)])
def test_a_huge_declared_array_is_refused_before_it_is_allocated(tmp_path, shape):
    header = io.BytesIO()
    fields = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    with zipfile.ZipFile(tmp_path / "x.npz", "w") as file:
        file.writestr("index.json", json.dumps({"version": 1, "value": {"array": 0}}))
        file.writestr("0.npy", header.getvalue())
    with pytest.raises(InputError, match="an array is declared as"):
        archive.load(tmp_path / "x.npz")


@pytest.mark.parametrize("index", ["[" * 100_000, " " * 60_000_000], ids=["deep", "compressed"])
def test_an_index_without_bounds_is_refused(tmp_path, index):
    with zipfile.ZipFile(tmp_path / "x.npz", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("index.json", index)
    with pytest.raises(InputError, match=r"Stack overflow|unpacks to"):
        archive.load(tmp_path / "x.npz")

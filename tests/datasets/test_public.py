"""The record lists against other sources, and downloads from a server on loopback."""

import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.resources import files

import pytest

from physiohmm.datasets.public import NAMES, cache_folder, public_dataset
from physiohmm.errors import InputError
from physiohmm.io.recordings import list_channels
from physiohmm.io.samples import read_samples

LUDB = [f"data/{number}.{kind}" for number in (1, 2, 3) for kind in ("hea", "dat", "ii")]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        content = self.server.files.get(self.path)
        if content is None:
            self.send_error(404)
            return
        self.send_response(200)
        if self.server.states_length:
            self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:-3] if self.path == self.server.cuts else content)

    def log_message(self, *arguments):
        pass


class Mirror(HTTPServer):
    states_length, cuts = True, None

    def publish(self, release, names):
        """Each file holds its own name."""
        sums = "".join(f"{hashlib.sha256(n.encode()).hexdigest()} {n}\n" for n in names)
        self.files = {f"/{release}/{name}": name.encode() for name in names}
        self.files[f"/{release}/SHA256SUMS.txt"] = sums.encode()
        self.asked = []


@pytest.fixture(autouse=True)
def mirror(monkeypatch):
    with Mirror(("127.0.0.1", 0), Handler) as server:
        server.publish("ludb/1.0.1", LUDB)
        monkeypatch.setenv("PHYSIOHMM_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def provide(folder, name="ludb", task="waves", row=0):
    dataset = public_dataset(name)
    dataset.provide(dataset.samples(folder, task, signals=task != "hypnograms")[row], folder)


def contents(folder):
    found = (file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_text() for file in found}


@pytest.mark.parametrize(
    ("name", "cohort", "recordings", "subjects"),
    [
        ("sleep-edf", None, 153, 78),
        ("sleep-edf", "telemetry", 44, 22),
        ("slpdb", None, 18, 16),
        ("mitdb", None, 44, 44),
        ("ludb", None, 200, 200),
        ("qtdb", None, 105, 102),
        ("afdb", None, 25, 25),
        ("apnea-ecg", None, 70, 67),
    ],
)
def test_sizes(tmp_path, mirror, name, cohort, recordings, subjects):
    dataset = public_dataset(name, cohort=cohort)
    samples = dataset.samples(tmp_path, dataset.tasks[0])
    assert name in NAMES
    assert len({sample.recording for sample in samples}) == len(samples) == recordings
    assert len({sample.subject for sample in samples}) == subjects
    assert not mirror.asked


def test_sleep_edf_has_the_files_that_mne_lists(tmp_path):
    listed = (files("mne") / "datasets/sleep_physionet/SHA1SUMS").read_text().split()[1::2]
    samples = public_dataset("sleep-edf", cohort="both").samples(tmp_path, "sleep")
    assert {file.name for s in samples for file in (s.signal, s.annotation)} == set(listed)


@pytest.mark.parametrize(("name", "task"), [("mitdb", "beats"), ("ludb", "waves")])
def test_a_flat_local_copy_gives_its_own_sheet(real_data, name, task):
    sheet = [replace(row, extra={}) for row in read_samples(real_data / name / "samples.tsv")]
    assert public_dataset(name).samples(real_data / name, task) == sheet


def test_afdb_has_the_rows_of_a_local_copy(real_data):
    sheet = [replace(row, extra={}) for row in read_samples(real_data / "afdb/samples.tsv")]
    dataset = public_dataset("afdb", subjects=[row.subject for row in sheet])
    assert dataset.samples(real_data / "afdb", "events") == sheet


def test_slpdb_leads_are_in_the_headers(real_data):
    for sample in public_dataset("slpdb").samples(real_data / "slpdb-beats", "sleep"):
        assert sample.channels["eeg"][0] in list_channels(sample.signal).names
        assert sample.annotation.is_file()


def test_choosing_subjects(tmp_path):
    samples = public_dataset("sleep-edf", subjects=["sc401", "0", "00"]).samples(tmp_path, "sleep")
    assert [sample.recording for sample in samples] == ["SC4001", "SC4002", "SC4011", "SC4012"]


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("sleepedf", {}, "one of sleep-edf"),
        ("sleep-edf", {"subjects": ["ST701"]}, "cassette.*no subject 'ST701'"),
        ("sleep-edf", {"subjects": ["1"], "cohort": "both"}, "SC401 or ST701"),
        ("slpdb", {"subjects": []}, "empty"),
        ("slpdb", {"cohort": "both"}, "sleep-edf alone"),
        ("mitdb", {}, "beats or events, not 'sleep'"),
    ],
)
def test_faulty_choices(tmp_path, name, options, cause):
    with pytest.raises(InputError, match=cause):
        public_dataset(name, **options).samples(tmp_path, "sleep")


@pytest.mark.parametrize(
    ("name", "task", "release", "needed"),
    [
        ("sleep-edf", "hypnograms", "sleep-edfx/1.0.0", ["sleep-cassette/SC4001EC-Hypnogram.edf"]),
        ("slpdb", "hypnograms", "slpdb/1.0.0", ["slp01a.st", "slp01a.hea"]),
        ("mitdb", "beats", "mitdb/1.0.0", ["101.hea", "101.dat", "101.atr"]),
        ("ludb", "waves", "ludb/1.0.1", LUDB[:3]),
        ("qtdb", "waves", "qtdb/1.0.0", ["sel100.hea", "sel100.dat", "sel100.q1c"]),
    ],
)
def test_only_what_is_needed_is_downloaded_and_only_once(
    tmp_path, mirror, name, task, release, needed
):
    mirror.publish(release, needed)
    for _ in range(2):
        provide(tmp_path, name, task)
    assert contents(tmp_path) == {file: file for file in needed}
    assert len(mirror.asked) == len(needed) + 1


@pytest.mark.parametrize(("states_length", "cause"), [(True, "connection"), (False, "checksum")])
def test_an_interrupted_download_leaves_nothing(tmp_path, mirror, states_length, cause):
    mirror.states_length, mirror.cuts = states_length, "/ludb/1.0.1/data/1.dat"
    with pytest.raises(InputError, match=cause):
        provide(tmp_path)
    assert contents(tmp_path) == {}
    mirror.cuts = None
    provide(tmp_path)
    assert contents(tmp_path).keys() == set(LUDB[:3])


def test_files_that_the_server_lacks(tmp_path, mirror):
    del mirror.files["/ludb/1.0.1/data/1.ii"]
    with pytest.raises(InputError, match="answered 404"):
        provide(tmp_path)
    with pytest.raises(InputError, match=r"no checksum for data/4\.hea"):
        provide(tmp_path, row=3)


def test_only_the_answers_of_apnea_ecg_may_lack_a_checksum(tmp_path, mirror):
    mirror.publish("apnea-ecg/1.0.0", ["a01.hea", "a01.qrs", "x35.hea", "x35.qrs"])
    mirror.files |= {f"/apnea-ecg/1.0.0/{name}.apn": b"labels" for name in ("a01", "x35")}
    provide(tmp_path, "apnea-ecg", "events", row=-1)
    assert (tmp_path / "x35.apn").read_bytes() == b"labels"
    with pytest.raises(InputError, match=r"lists no checksum for a01\.apn"):
        provide(tmp_path, "apnea-ecg", "events")


def test_several_jobs_at_once(tmp_path):
    with ThreadPoolExecutor(4) as jobs:
        list(jobs.map(lambda row: provide(tmp_path, row=row), [0, 1, 2, 0]))
    assert contents(tmp_path) == {file: file for file in LUDB}


def test_cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PHYSIOHMM_CACHE", str(tmp_path))
    assert cache_folder("ludb") == tmp_path / "ludb"
    monkeypatch.delenv("PHYSIOHMM_CACHE")
    assert "physiohmm" in cache_folder("ludb").parts

"""Downloading files from PhysioNet, verified against its published SHA-256 checksums."""

import io
import os
import re
from collections.abc import Container, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

import pooch

from physiohmm.errors import InputError
from physiohmm.io.atomic import replacing

_PHYSIONET = "https://physionet.org/files"
_CHECKSUMS = "SHA256SUMS.txt"
_CHUNK_BYTES = 1 << 16


class Release:
    """One version of a PhysioNet project, such as `mitdb/1.0.0`.

    The `unlisted` files are known to have no published checksum.
    """

    def __init__(self, name: str, unlisted: Container[str] = ()) -> None:
        mirror = os.environ.get("PHYSIOHMM_MIRROR")
        self._name, self._unlisted = name, unlisted
        self._address = f"{(mirror or _PHYSIONET).rstrip('/')}/{name}"
        self._server = "PHYSIOHMM_MIRROR" if mirror else "PhysioNet"  # An address may hold a login.

    def fetch(self, files: Mapping[str, Path]) -> None:
        """Download each name to its path. None is put in place until all have been checked."""
        with self._faults(", ".join(files)), ExitStack() as drafts:
            for name, path in files.items():
                if not (checksum := self._checksums.get(name)) and name not in self._unlisted:
                    raise InputError(f"{self._name}: {self._server} lists no checksum for {name}")
                draft = drafts.enter_context(replacing(path))
                pooch.retrieve(
                    f"{self._address}/{name}",
                    known_hash=checksum and f"sha256:{checksum}",
                    fname=draft.name,
                    path=draft.parent,
                    downloader=pooch.HTTPDownloader(progressbar=True, chunk_size=_CHUNK_BYTES),
                )

    @cached_property
    def _checksums(self) -> dict[str, str]:
        """The checksum of each file. Not cached on disk, where a truncated list would go unseen."""
        listing = io.BytesIO()
        with self._faults(_CHECKSUMS):
            pooch.HTTPDownloader()(f"{self._address}/{_CHECKSUMS}", listing, None)
        text = listing.getvalue().decode("latin-1")
        return {name: digest for digest, name in re.findall(r"([0-9a-f]{64}) +\*?(\S+)", text)}

    @contextmanager
    def _faults(self, what: str) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (OSError, ValueError) as error:
            raise InputError(
                f"{self._name}: could not fetch {what} from {self._server}: {_cause(error)}. "
                "Run again, or name a local copy"
            ) from None


def _cause(error: OSError | ValueError) -> str:
    if (response := getattr(error, "response", None)) is not None:
        return f"the server answered {response.status_code}"
    if not isinstance(error, OSError):
        return "a checksum is wrong, so the download was deleted"
    if error.strerror and error.filename:
        return f"{error.filename}: {error.strerror}"
    return error.strerror if isinstance(error.strerror, str) else "the connection failed"

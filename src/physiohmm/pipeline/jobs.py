"""What the rules' scripts share: their logs, and storing or reusing what they compute."""

import logging
import resource
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from physiohmm.errors import InputError
from physiohmm.io import archive
from physiohmm.io.atomic import replacing
from physiohmm.pipeline.fingerprints import checksum, key
from physiohmm.pipeline.startup import tune_memory

FAULT = "FAULT "
EARLIER = ".earlier.npz"

log = logging.getLogger(__name__)


def store(path: Path | str, value: object) -> None:
    with replacing(path) as draft:
        archive.save(draft, value)


def reused[Result](
    output: str, stamp: str, inputs: Iterable[str], compute: Callable[[], Result]
) -> Result:
    """What `compute` gives; or its earlier result, if the jobs before gave the same bytes again.

    Snakemake reruns everything after a job that reruns. This saves the training when, say, an edit
    to a reader changes no feature. A job that is forced, with nothing changed, is computed anew.
    """
    earlier, stamp_file = Path(output).with_suffix(EARLIER), Path(stamp)
    content = key(stamp_file.read_text().split()[0], list(map(checksum, inputs)))
    result: Result
    with suppress(InputError):
        earlier_content, earlier_stamp, result = archive.load(earlier)
        if earlier_content == content and earlier_stamp != stamp_file.name:
            log.info("The inputs, settings and code are as before, so the result is reused.")
            store(earlier, (content, stamp_file.name, result))
            return result
    result = compute()
    store(earlier, (content, stamp_file.name, result))
    return result


@contextmanager
def logged(path: Path | str) -> Iterator[None]:
    """Send a script's messages to its log, and end it with a short message on bad input."""
    logging.basicConfig(filename=path, filemode="w", encoding="utf-8", format="%(message)s")
    logging.captureWarnings(capture=True)
    logging.getLogger("physiohmm").setLevel(logging.INFO)
    tune_memory()
    began = time.perf_counter()
    try:
        yield
        log.info(
            "Done in %.2f s, with a peak of %d MB", time.perf_counter() - began, _peak_memory()
        )
    except (InputError, OSError) as error:
        for line in str(error).splitlines():
            log.error("%s%s", FAULT, line)
        sys.exit(f"physiohmm: {error}")
    except Exception:
        log.exception("An unexpected error, which is a fault in physiohmm:")
        raise


def _peak_memory() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit // 10**6

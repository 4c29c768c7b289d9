"""The error that users are meant to read."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(ValueError):
    """A fault in a user's file or setting. It is shown as one short message, with no traceback."""


class PluginError(InputError):
    """A fault in a user's code. Unlike a bad recording, it is never skipped."""


@contextmanager
def naming(file: object) -> Iterator[None]:
    """Put the file's name, if there is one, before the message of any InputError."""
    try:
        yield
    except InputError as error:
        if not file:
            raise
        raise type(error)(f"{file}: {error}") from None


@contextmanager
def plugin_faults(what: str) -> Iterator[None]:
    """Turn any error of a user's code into one line, with the last place in that code."""
    try:
        yield
    except PluginError:
        raise
    except Exception as error:
        ours = Path(__file__).parent
        places = [
            f" ({Path(frame.filename).name}, line {frame.lineno})"
            for frame in traceback.extract_tb(error.__traceback__)
            if Path(frame.filename).is_file()
            and not Path(frame.filename).is_relative_to(ours)
            and not {"site-packages", "contextlib.py"} & set(Path(frame.filename).parts)
        ]
        cause = " ".join(str(error).split())[:300]
        if not isinstance(error, InputError):
            cause = f"{type(error).__name__}: {cause}"
        raise PluginError(f"{what}{''.join(places[-1:])}: {cause}") from error

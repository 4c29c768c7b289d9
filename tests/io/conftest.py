import warnings

import pytest


@pytest.fixture
def text_file(tmp_path):
    def write(text, name="file.txt", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.fixture
def wfdb():
    """The wfdb package, without the warnings about its own use of pandas."""
    warnings.filterwarnings("ignore", category=DeprecationWarning, module=r"wfdb\.")
    import wfdb

    return wfdb

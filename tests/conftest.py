import os
from pathlib import Path

import pytest
from hypothesis import settings

# As in a job of the workflow, so that results can be compared byte for byte.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public recordings, which are not part of the project."""
    folder = os.environ.get("PHYSIOHMM_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real recordings: set PHYSIOHMM_DATA to their folder")
    return Path(folder).resolve()


@pytest.fixture(autouse=True)
def without_plugins():
    """What one test's plug-ins register must not reach the next test."""
    from physiohmm.registry import Registry

    yield
    for registry in Registry.instances:
        for name in registry.added_by_users():
            del registry.entries[name]
        registry.plugins.clear()


@pytest.fixture(scope="session", autouse=True)
def nights_simulated_once():
    """Many studies use the demo's nights, which take longer to simulate than to analyse."""
    from physiohmm.datasets import synthetic_sleep

    simulate, contents = synthetic_sleep.write_night, {}

    def write_night(*files, **options):
        if (key := tuple(sorted(options.items()))) not in contents:
            simulate(*files, **options)
            contents[key] = [Path(file).read_bytes() for file in files]
        for file, content in zip(files, contents[key], strict=True):
            Path(file).write_bytes(content)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(synthetic_sleep, "write_night", write_night)
        yield

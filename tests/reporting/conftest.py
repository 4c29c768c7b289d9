from dataclasses import replace

import numpy as np
import pytest

from physiohmm.models import kinds
from physiohmm.tasks.settings import TaskSettings
from physiohmm.tasks.sleep.task import SleepTask
from reporting.studies import material, night, report

STAGES = ("W", "$\\bad{$", "<b>x</b>", "=1+1", "REM")
NAMES = ("<b>x</b>", "=1+1", "$\\frac$ 睡眠", "<script>console.error(1)<\\script>", "fifth", "..")


@pytest.fixture(scope="session")
def sleep():
    """Two models of synthetic nights, in which every name that a user gives is awkward."""
    features = ("$a^$", "<i>", "-1\x01")
    train = [night(f"train{seed}", seed, STAGES, features) for seed in range(3)]
    test = [night(name, 10 + seed, STAGES, features) for seed, name in enumerate(NAMES)]
    test[-1] = replace(test[-1], reference=None)
    models = {
        "coarse": kinds.Discrete(codewords=2, restarts=2, max_iterations=1),
        "fine": kinds.Mixture(states=2, restarts=1, evidence_weight=1),
    }
    study = material(
        "sleep", SleepTask(TaskSettings(stages=STAGES)), models, train, test, stages=STAGES
    )
    extras = {
        name: {"../site": "<i>a</i>" if row < 2 else "=b", "name": f"Secret{row}"}
        for row, name in enumerate(NAMES)
    }
    samples = [replace(own, extra=extras.get(own.recording, {})) for own in study.samples]
    picture = np.random.default_rng(0).normal(size=(300, 25)).astype(np.float16)

    def examples(names):
        for example in study.examples(names):
            drawn = picture if example.recording in NAMES[:2] else None
            yield replace(example, features=replace(example.features, spectrogram=drawn))

    audit = replace(study.audit, skipped={"lost": "/data/lost.edf: is <b>cut</b> short"})
    return replace(study, name="<b>x</b>", samples=samples, examples=examples, audit=audit)


@pytest.fixture(scope="session")
def sleep_report(sleep, tmp_path_factory):
    return report(sleep, tmp_path_factory.mktemp("report"))

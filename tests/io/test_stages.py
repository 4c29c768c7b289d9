import pytest

from physiohmm.errors import InputError
from physiohmm.io.stages import UNSCORED, merge_map, stage_set

SPELLINGS = {
    0: ["W", "Wake", "Sleep stage W", "SLEEP-S0"],
    1: ["N1", "Stage 1", "NREM 1"],
    2: ["n2", "Stage 2 sleep", "Sleep stage N2"],
    3: ["SLEEP-S3", "Sleep stage 4", "N3", "SWS"],
    4: ["R", "REM", "Sleep stage R", "REM sleep"],
    UNSCORED: ["?", "Sleep stage ?", "Movement time", "MT", "Artefact", "artifact", "n/a", ""],
    None: ["Arousal", "Obstructive apnea", "Lights off", "Sleep onset", "4", "Stage change"],
}


@pytest.mark.parametrize(("stage", "labels"), SPELLINGS.items())
def test_spellings(stage, labels):
    assert [stage_set("aasm").index(label) for label in labels] == [stage] * len(labels)


@pytest.mark.parametrize(
    ("spec", "label"),
    [("rk", "N3"), ("aasm", "NREM"), ("aasm", "Sleep"), ("aasm", "Stage 5"), (["W", "NREM"], "R")],
)
def test_a_stage_that_the_set_cannot_hold_is_an_error(spec, label):
    with pytest.raises(InputError, match=label):
        stage_set(spec).index(label)


def test_merges():
    assert list(merge_map(stage_set("rk"), stage_set("aasm"))) == [0, 1, 2, 3, 3, 4]
    assert list(merge_map(stage_set("aasm"), stage_set("wake-rem-light-deep"))) == [0, 1, 1, 2, 3]
    with pytest.raises(InputError, match="N3"):
        merge_map(stage_set("aasm"), stage_set("rk"))


def test_own_stages():
    stages = stage_set({"quiet": ["NREM", "N"], "active": ["REM"], "up": ["W"]})
    assert [stages.index(label) for label in ["S4", "n", "R", "Wake", "Quiet"]] == [0, 0, 1, 2, 0]
    assert (stages.wake, stages.rem) == (2, 1)
    assert list(merge_map(stages, stage_set("wake-sleep"))) == [1, 1, 0]
    assert stage_set("wake-sleep").rem is None


@pytest.mark.parametrize("spec", ["asm", ["W"], ["W", "wake"], ["N2", "NREM"], ["W", "a\tb"]])
def test_faulty_sets(spec):
    with pytest.raises(InputError):
        stage_set(spec)

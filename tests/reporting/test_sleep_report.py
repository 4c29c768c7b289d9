import re
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.image import imread
from sklearn.metrics import cohen_kappa_score

from physiohmm.io import archive
from physiohmm.io.stages import stage_set
from physiohmm.models import kinds
from physiohmm.models.prediction import Outcome
from physiohmm.models.settings import Hybrid, Pretrained
from physiohmm.reporting.comparison import chosen
from physiohmm.reporting.data import ModelResults
from physiohmm.tasks.sleep.models import builtin
from physiohmm.tasks.sleep.report.figure import night_figure
from physiohmm.tasks.sleep.task import SleepTask
from reporting.reading import Page, table
from reporting.studies import STAGES, material, night, report, with_metrics

TASK = SleepTask()


def kappa(outcomes):
    pairs = [(o.reference.labels, o.prediction.annotations.labels) for o in outcomes if o.reference]
    return cohen_kappa_score(*np.hstack(pairs))


def summary(study, folder):
    return Page(report(study, folder)).text


def test_the_winner_and_its_lead_are_those_of_the_predictions(sleep, sleep_report):
    fine, coarse = (kappa(sleep.models[name].outcomes()) for name in ("fine", "coarse"))
    text = Page(sleep_report).text
    assert f"“fine” ranks first, with a Cohen's kappa of {fine:.3f} (95% interval" in text
    assert f"lead over “coarse” is {fine - coarse:.3f} (95% interval" in text
    differences = {row["model"]: row["difference"] for row in table(sleep_report, "models")}
    first, second = sleep.models
    gain = kappa(sleep.models[second].outcomes()) - kappa(sleep.models[first].outcomes())
    assert float(differences[second]) == pytest.approx(gain)


def test_a_group_is_scored_on_its_own_recordings(sleep, sleep_report):
    rows = {row["Group"]: float(row["Kappa of fine"]) for row in table(sleep_report, "by-site")}
    outcomes = sleep.models["fine"].outcomes()
    assert rows == pytest.approx({"<i>a</i>": kappa(outcomes[:2]), "'=b": kappa(outcomes[2:5])})


def test_names_stay_text(sleep_report):
    page = Page(sleep_report)
    assert not {"b", "i", "script"} & set(page.tags)
    assert "<b>x</b>" in page.text
    assert "'=1+1" in [row["Recording"] for row in table(sleep_report, "recordings")]
    drawn = ElementTree.parse(sleep_report / "figures" / "confusion.svg").getroot().itertext()
    assert {"$\\bad{$", "<b>x</b>", "=1+1"} <= set(drawn)


def test_the_page_names_every_file_and_each_has_a_safe_name(sleep_report):
    named = set(
        re.findall(r"\b(?:figures|tables)/[a-z0-9-]+\.(?:svg|tsv)", Page(sleep_report).text)
    )
    files = {path.relative_to(sleep_report).as_posix() for path in sleep_report.glob("*/*")}
    assert named == files
    assert Page(sleep_report).tags.count("img") == len(list(sleep_report.glob("figures/*")))


def test_paths_and_personal_columns_stay_out(sleep_report):
    for path in [sleep_report / "report.html", *sleep_report.glob("*/*")]:
        assert not re.search("someone|Secret", re.sub('base64,[^"]*', "", path.read_text("utf-8")))


def test_caveats_are_said(sleep_report):
    text = Page(sleep_report).text
    assert "The data are synthetic" in text
    assert "lost /data/lost.edf: is <b>cut</b> short" in text
    assert "without converging: 2 of 2 in “coarse” (1 kept)" in text
    assert "weighted by 0.5" in text
    assert "by 1 in" not in text
    assert "trim_wake" not in text


def test_methods_give_the_sizes_that_were_used(sleep_report):
    text = Page(sleep_report).text
    assert "HMM of 5 states (ergodic), each emitting one of 2 codewords (k-means)" in text
    assert "HMM of 10 states (ergodic), each emitting 1 Gaussian with full covariance" in text


def test_the_same_input_gives_the_same_bytes_under_any_style(sleep, sleep_report, tmp_path):
    with mpl.rc_context({"text.usetex": True, "axes.grid": True}):
        report(sleep, tmp_path)
    for path in sleep_report.rglob("*.*"):
        assert (tmp_path / path.relative_to(sleep_report)).read_bytes() == path.read_bytes()


def test_a_model_that_saw_the_test_subjects_cannot_win(sleep, tmp_path):
    assert sleep.leader == "fine"
    text = summary(with_metrics(sleep, "fine", seen_in_training=["=1+1"]), tmp_path)
    assert "“coarse” ranks first" in text
    assert "“fine” was run on its own training data" in text
    assert "(=1+1), so its results on them are no test" in text


def test_trimmed_wake_and_starved_states_are_said(sleep, tmp_path):
    fold = sleep.models["fine"].metrics["folds"]["all"]
    starts = [start | {"starved_states": [1, 4]} for start in fold["starts"]]
    study = with_metrics(sleep, "fine", folds={"all": fold | {"starts": starts}})
    settings = {"settings": study.settings | {"trim_wake": 30}}
    text = summary(replace(study, provenance=study.provenance | settings), tmp_path)
    assert "cut to 30 min either side" in text
    assert "almost no data, over all folds: 2 in “fine”" in text


def test_few_of_a_large_cohort_are_drawn(sleep):
    rows = {f"n{i}": {"n": 9, "accuracy": i / 1530, "kappa": None} for i in range(1530)}
    study = with_metrics(sleep, "fine", recordings=rows)
    drawn = list(chosen(study, unusual=[f"n{i}" for i in range(100)]))
    assert drawn == ["n0", "n1", "n765", "n1529", "n2", "n3", *sorted(study.outcomes)[:2]]


def test_without_annotations_there_are_no_scores(tmp_path):
    nights = [replace(night("a", 0), reference=None)]
    models = {"free": kinds.Duration(restarts=1, max_iterations=2, states=3)}
    text = Page(report(material("sleep", TASK, models, nights, nights, "unscored"), tmp_path)).text
    assert "There are no annotations, so there are no scores." in text
    assert "kappa of" not in text.lower()
    assert "free of the labels" in text


def test_completed_nights_are_not_scored(tmp_path):
    whole = night("a", 0)
    labels = np.where(np.arange(300) % 3, -1, whole.reference.labels)
    nights = [replace(whole, reference=replace(whole.reference, labels=labels))]
    models = {"net": Hybrid(members=2, hidden=4, passes=1)}
    study = material("sleep", TASK, models, nights, nights, "complete", known=True, complete=True)
    text = Page(report(study, tmp_path)).text
    assert "no cross-validated score" in text
    assert "100 scored epochs were kept, and 200 were filled in" in text
    assert "kappa of" not in text.lower()


def test_undefined_scores_are_shown_as_undefined(tmp_path):
    nap = night("nap", 0, epochs=1)
    models = {"vq": kinds.Mealy(restarts=1, max_iterations=1, codewords=8)}
    study = material("sleep", TASK, models, [night("a", 1)], [nap])
    assert study.models["vq"].metrics["f1"]["REM"] is None
    assert "REM 0 undefined" in Page(report(study, tmp_path)).text


def test_a_hypnogram_has_wake_then_rem_on_top(sleep, tmp_path):
    outcome = sleep.outcomes["=1+1"]
    figure, reference = night_figure(outcome, stage_set(STAGES))
    assert [tick.get_text() for tick in reference.get_yticklabels()] == [
        "W",
        "REM",
        "N1",
        "N2",
        "N3",
    ]
    assert reference.yaxis_inverted()
    times, levels = figure.axes[0].lines[0].get_data()
    drawn = np.interp((outcome.reference.onsets + 15) / 3600, times, levels)
    np.testing.assert_array_equal(drawn, np.array([0, 2, 3, 4, 1])[outcome.reference.labels])
    night_figure(replace(outcome, reference=None), stage_set(STAGES))[0].savefig(
        tmp_path / "night.png"
    )
    assert imread(tmp_path / "night.png").std() > 0.1


def test_the_built_in_model_is_described_as_trained_elsewhere(tmp_path):
    stored, own = archive.load(builtin.PATH), night("a", 0, features=builtin.FEATURES)
    outcome = Outcome("a", "a", stored.predictor.predict(own.features, "posterior"), None)
    metrics = {"kind": "pretrained", "decoder": "posterior", "protocol": "applied"}
    metrics |= {"n_recordings": 0, "seen_in_training": [], "same_subject_name": []}
    metrics |= {"n_subjects": 0, "without_label": 0, "not_labelled": [], "notes": {}}
    metrics["folds"] = {
        "all": {"train": 0, "test": ["a"], "starts": [], "trials": [], "settings": {}}
    }
    study = material("sleep", TASK, {"x": kinds.Discrete(restarts=1)}, [own], [])
    models = {
        "default": ModelResults(
            metrics, stored.predictor, lambda: [outcome], {}, Pretrained().origin
        )
    }
    text = Page(report(replace(study, models=models), tmp_path)).text
    assert "A model that needed no training here labelled 1 recording." in text
    assert "“default”, the built-in one, combined" in text

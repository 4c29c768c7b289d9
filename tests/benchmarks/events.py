"""The figures of docs/events.md: python tests/benchmarks/events.py DATA afdb|mitdb|apnea|sinus"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from physiohmm.evaluation.splits import subject_folds
from physiohmm.io.samples import read_samples
from physiohmm.models.kinds import Mixture
from physiohmm.models.prediction import Outcome
from physiohmm.pipeline.recipes.common import read_examples, train_builtin
from physiohmm.pipeline.recipes.events import task_for
from physiohmm.signals.epochs import epoch_onsets
from physiohmm.tasks.events.episodes import burdens
from physiohmm.tasks.events.features.extract import heart_table
from physiohmm.tasks.events.known import AF, APNEA
from physiohmm.tasks.events.task import EventsTask
from physiohmm.tasks.settings import TaskSettings
from physiohmm.tasks.trained import TrainedModel

SLPDB_APNEAS = ["OA", "X", "CA", "CAA", "H", "HA"]
CLIPS = (30, 60)  # seconds


def outcomes(task, model, examples):
    return [
        Outcome(e.recording, e.subject, task.predict(model, e, "posterior", 0), e.reference)
        for e in examples
    ]


def show(title, task, tested):
    metrics = task.metrics(tested, np.random.default_rng(0))
    print(
        f"{title}: {metrics['n']} steps", *(f"{k} {metrics[k]:.4f}" for k in ("accuracy", "kappa"))
    )
    print("  intervals", {name: metrics["intervals"][name] for name in ("accuracy", "kappa")})
    for way, scores in metrics["events"][task.events[0]].items():
        print(f"  {way}", scores)
    errors = {name: row["confusion"] for name, row in metrics["recordings"].items()}
    worst = sorted(errors, key=lambda name: -errors[name][0][1] - errors[name][1][0])[:8]
    print(
        "  extra, missed steps", {name: (errors[name][0][1], errors[name][1][0]) for name in worst}
    )


def clip_verdicts(model, example, seconds):
    """(truth, verdict) for every 20th clip that lies in one rhythm, as a recording of its own."""
    beats, steps = example.features.beats, round(seconds / AF.epoch)
    for first in range(0, len(example.reference.labels) - steps, 20 * steps):
        truth, start = set(example.reference.labels[first : first + steps]), first * AF.epoch
        own = beats[(beats >= start) & (beats < start + seconds)] - start
        table = heart_table(own, epoch_onsets(seconds, AF.epoch), AF.epoch, None, [AF.prefix])
        if len(truth) == 1 and not table.missing.all():
            yield truth.pop(), model.predictor.predict(table, "posterior").annotations.labels.any()


def afdb(data):
    task = task_for(AF)
    examples = read_examples(task, read_samples(data / "afdb/samples.tsv"))
    for settings in (task.recommended, Mixture()):
        tested, clips = [], {seconds: [] for seconds in CLIPS}
        for fold in subject_folds({example.subject for example in examples}, 5, 0):
            model = train_builtin(task, settings, [e for e in examples if e.subject not in fold])
            held_out = [example for example in examples if example.subject in fold]
            tested += outcomes(task, model, held_out)
            for seconds in CLIPS if settings is task.recommended else ():
                clips[seconds] += [v for e in held_out for v in clip_verdicts(model, e, seconds)]
        show(f"afdb, {settings.kind}", task, tested)
        for seconds, pairs in filter(lambda item: item[1], clips.items()):
            truth, verdict = np.array(pairs, bool).T
            found, false = verdict[truth].mean(), verdict[~truth].mean()
            print(
                f"  {len(truth)} clips of {seconds} s: {found:.3f} of AF, {false:.3f} of the rest"
            )


def mitdb(data):
    task, (row, *_) = task_for(AF), read_samples(data / "mitdb/samples.tsv")
    model, rows = TrainedModel.load(task.builtin_file), []
    for header in sorted(data.glob("mitdb/*.hea")):
        lead = "MLII" if "MLII" in header.read_text() else "#1"
        files = {"signal": header, "annotation": header.with_suffix(".atr"), "beats": None}
        names = {"recording": header.stem, "subject": header.stem.replace("202", "201")}
        rows.append(replace(row, **names, **files, channels={"ecg": (lead,)}))
    show("mitdb, ECG", task, outcomes(task, model, read_examples(task, rows)))
    rows = [replace(row, signal=None, channels={}, beats=row.annotation) for row in rows]
    show("mitdb, beat times", task, outcomes(task, model, read_examples(task, rows)))


def apnea(data):
    task, rows = task_for(APNEA), read_samples(data / "apnea-ecg/samples.tsv")
    model = TrainedModel.load(task.builtin_file)
    train, test = ([row for row in rows if row.split == split] for split in ("train", "test"))
    examples = read_examples(task, test)
    show("apnea-ecg", task, outcomes(task, model, examples))
    mixture = train_builtin(task, Mixture(), read_examples(task, train))
    show("apnea-ecg, mixture", task, outcomes(task, mixture, examples))
    task = EventsTask(TaskSettings(events={"apnea": SLPDB_APNEAS}, epoch=APNEA.epoch))
    examples = read_examples(task, read_samples(data / "slpdb-beats/samples.tsv"))
    show("slpdb", task, outcomes(task, model, examples))


def sinus(data):
    """The AF burden in nights that have no labels of rhythm."""
    task = task_for(AF)
    model = TrainedModel.load(task.builtin_file)
    for name in ("apnea-ecg", "slpdb-beats"):
        rows = [replace(row, annotation=None) for row in read_samples(data / name / "samples.tsv")]
        found = outcomes(task, model, read_examples(task, rows))
        shares = {outcome.recording: burdens(outcome.prediction)["AF_burden"] for outcome in found}
        print(name, len(shares), {name: round(share, 2) for name, share in shares.items() if share})


if __name__ == "__main__":
    for part in sys.argv[2:]:
        globals()[part](Path(sys.argv[1]))

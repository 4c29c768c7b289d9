"""The hypnograms task: a plain chain and an explicit-duration model, tested on unseen nights."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from physiohmm.arrays import Integers
from physiohmm.errors import InputError
from physiohmm.evaluation import agreement, summary
from physiohmm.evaluation.bootstrap import interval, resampled_totals
from physiohmm.markov import MarkovChain, StayLaw, StayTable
from physiohmm.markov.stays import Stays
from physiohmm.models import designs
from physiohmm.models.curves import Curve
from physiohmm.signals.marks import Marks
from physiohmm.signals.quality import ChannelQuality
from physiohmm.signals.recording import Recording
from physiohmm.tasks.base import Example, Outcome, Prediction, Task, Trainer
from physiohmm.tasks.hypnograms.bouts import BoutModel, fit_bouts
from physiohmm.tasks.hypnograms.realism import Judge

Nights = Sequence[Example[Marks]]

SIMULATIONS = 10
_LONGEST = 120  # epochs


@dataclass(frozen=True, eq=False)
class HypnogramModels:
    """`chain` is there to be read; `models` holds it and the duration model in bout form."""

    chain: MarkovChain
    models: dict[str, BoutModel]
    curves: list[Curve] = field(default_factory=list)

    def predict(
        self, features: Marks, decoder: str, rng: np.random.Generator | int = 0
    ) -> Prediction:
        """Forecast each epoch from those before it, and simulate nights of the same length."""
        stages, rng = features.labels, np.random.default_rng(rng)
        details, forecasts = {}, {}
        for name, model in self.models.items():
            forecasts[name] = model.forecasts(stages)
            chances = forecasts[name][np.arange(len(stages)), stages][stages >= 0]
            logs = np.log(chances[~np.isnan(chances)])
            nights = [model.simulate(len(stages), rng) for _ in range(SIMULATIONS)]
            details[f"{name}_likelihood"] = np.array([logs.sum(), len(logs)])
            details[f"{name}_nights"] = np.array(nights, np.int8)
        blind = np.isnan(forecasts["duration"][:, :1])
        probabilities = np.where(blind, self.chain.stationary(), forecasts["duration"])
        marks = replace(features, labels=probabilities.argmax(axis=1), notes=())
        return Prediction(marks, probabilities, columns={"missing": stages < 0}, details=details)


@dataclass(frozen=True)
class _Counting(Trainer[Marks]):
    design: designs.Duration
    n_stages: int

    def prepare(self, examples: Nights, rng: np.random.Generator) -> None:
        return None

    def train(
        self, prepared: None, examples: Nights, part: int, rng: np.random.Generator
    ) -> HypnogramModels:
        nights, ones = [example.features.labels for example in examples], np.ones(self.n_stages)
        longest, law = self.design.longest or _LONGEST, self.design.law
        explicit: Stays = StayTable.geometric(10 * ones, longest)
        if law != "table":
            explicit = StayLaw(law, 3 * ones, ones, longest)
        stays = {"chain": StayTable.geometric(10 * ones, 1), "duration": explicit}
        models = {name: fit_bouts(nights, own) for name, own in stays.items()}
        return HypnogramModels(MarkovChain.fit(nights, self.n_stages, 1e-3), models)

    def assemble(
        self, prepared: None, parts: Sequence[HypnogramModels], examples: Nights
    ) -> HypnogramModels:
        return parts[0]

    def resolved_design(self, prepared: None, examples: Nights) -> designs.Duration:
        return self.design.filled({"longest": _LONGEST})


class HypnogramsTask(Task[Marks]):
    recommended = designs.Duration(law="table")
    kinds = frozenset({"duration"})
    unused = frozenset(designs.Duration.model_fields) - {"kind", "law", "longest"}

    def __init__(self, labels: tuple[str, ...], wake: int | None, rem: int | None) -> None:
        self.labels, self.wake, self.rem = labels, wake, rem

    def measure_with_quality(self, recording: Recording) -> tuple[Marks, list[ChannelQuality]]:
        raise InputError("a study of hypnograms reads annotations, not signals")

    def sleep_period(self, hypnogram: Marks) -> Marks:
        """From the first epoch of sleep to the last."""
        asleep = np.flatnonzero((hypnogram.labels >= 0) & (hypnogram.labels != self.wake))
        if len(asleep) < 2:
            raise InputError("the hypnogram holds no period of sleep")
        return hypnogram.cut(slice(asleep[0], asleep[-1] + 1))

    def trainer(self, design: designs.Trained) -> Trainer[Marks]:
        assert isinstance(design, designs.Duration)
        return _Counting(design, len(self.labels))

    def references(self, outcome: Outcome) -> Integers:
        assert outcome.reference is not None
        return outcome.reference.labels

    def metrics(self, outcomes: Sequence[Outcome], rng: np.random.Generator) -> dict[str, Any]:
        subjects, real = [o.subject for o in outcomes], list(map(self.references, outcomes))
        minutes = float(outcomes[0].prediction.marks.durations[0]) / 60
        judge, n = Judge(self.labels, self.rem, minutes, subjects, real), len(self.labels)
        details = [outcome.prediction.details for outcome in outcomes]
        names = ("chain", "duration")
        logs = np.array([[own[f"{name}_likelihood"] for name in names] for own in details])
        pooled = agreement.ratio(*logs.sum(axis=0).T)
        resampled = agreement.ratio(*resampled_totals(logs, subjects, rng).T)
        forecast = (outcome.prediction.marks.labels for outcome in outcomes)
        counts = np.array([agreement.confusion(*p, n) for p in zip(real, forecast, strict=True)])
        time = np.bincount(np.concatenate(real) + 1, minlength=n + 1)[1:]
        return {
            "labels": list(self.labels),
            "time_in_stage": (time / time.sum()).tolist(),
            "transitions": MarkovChain.fit(real, n).transitions.tolist(),
            **{
                name: {
                    "held_out_log_likelihood": summary.number(pooled[column]),
                    "interval": interval(resampled[column]),
                    **judge.verdict([own[f"{name}_nights"] for own in details], rng),
                }
                for column, name in enumerate(names)
            },
            "duration_gain": {
                "difference": summary.number(pooled[1] - pooled[0]),
                "interval": interval(resampled[1] - resampled[0]),
            },
            "forecast": summary.pooled_scores(counts, subjects, self.labels, rng),
        }

    def tables(self, outcomes: Sequence[Outcome]) -> dict[str, dict[str, Any]]:
        """One simulated night from each model for each real one."""
        marks = [outcome.prediction.marks for outcome in outcomes]
        columns: dict[str, Any] = {
            "recording": np.repeat([o.recording for o in outcomes], [len(m.onsets) for m in marks]),
            "onset": np.concatenate([own.onsets for own in marks]),
        }
        for name in ("chain", "duration"):
            nights = [outcome.prediction.details[f"{name}_nights"][0] for outcome in outcomes]
            columns[name] = np.array(self.labels)[np.concatenate(nights)]
        return {"simulated": columns}

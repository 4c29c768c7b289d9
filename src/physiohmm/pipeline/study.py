"""A checked study: its rows, batches, models and folds. The rules ask it for their inputs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from physiohmm.datasets.base import Dataset
from physiohmm.errors import InputError
from physiohmm.io.samples import Sample
from physiohmm.measures.grouping import Grouping
from physiohmm.models.settings import Assembled, Given, ModelSettings, Stager, Trained
from physiohmm.pipeline.batches import Batch
from physiohmm.pipeline.folds import ALL, Fold, Protocol
from physiohmm.pipeline.settings import StudySettings
from physiohmm.pipeline.sweeps import Variant
from physiohmm.wording import listed

_DECODED_AT_ONCE = 4  # batches


@dataclass(frozen=True)
class AuditScope:
    """What one audit looks at.

    Attributes
    ----------
    batches : tuple of str
    training : tuple of str
        The recordings that some model learns from.
    tests : tuple of Fold
        The folds whose two sides must not share content.
    models : tuple of str
        Those that ask something of a recording.
    samples : tuple of Sample
        The rows that give lights-off or lights-on.
    needs_data : bool
        Whether any model reads features, and not only other programs' stages.
    """

    batches: tuple[str, ...]
    training: tuple[str, ...]
    tests: tuple[Fold, ...]
    models: tuple[str, ...]
    samples: tuple[Sample, ...] = ()
    needs_data: bool = True


@dataclass(frozen=True)
class TestSet:
    """The `recordings` that one job decodes, and the `batches` that hold them."""

    recordings: tuple[str, ...]
    batches: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Study:
    """A study with everything filled in.

    Attributes
    ----------
    settings : StudySettings
    source : Path or None
        The study file.
    results : Path
    samples : list of Sample
    batches : dict of Batch
    protocol : Protocol
        That of a model which is trained on all that it may be.
    protocols : dict of Protocol
        For each model.
    variants : dict of Variant
        For each model of a sweep.
    stagers : dict of tuple of Stager
        For each model, the other programs whose stages it reads.
    needs_data : bool
        Whether any model reads features.
    dataset : Dataset or None
    fetch_folder : Path or None
        Where the data set is downloaded or simulated, unless the user has a copy.
    grouping : Grouping or None
        What `compare` asks for.
    """

    settings: StudySettings
    source: Path | None
    results: Path
    samples: list[Sample]
    batches: dict[str, Batch]
    protocol: Protocol
    protocols: dict[str, Protocol]
    variants: dict[str, Variant]
    stagers: dict[str, tuple[Stager, ...]]
    needs_data: bool
    dataset: Dataset | None
    fetch_folder: Path | None
    grouping: Grouping | None

    def __repr__(self) -> str:
        return f"<Study {self.name} | {len(self.samples):,} recordings, {listed(self.models)}>"

    @property
    def name(self) -> str:
        return self.source.stem if self.source else self.results.name

    @property
    def models(self) -> dict[str, ModelSettings]:
        return self.settings.models or {}

    @property
    def parts_first(self) -> list[str]:
        """The models, with those that are made of others last."""
        return sorted(self.models, key=lambda name: bool(self.models[name].parts))

    @property
    def measured_models(self) -> list[str]:
        """All of them, if the task's recordings are nights of sleep."""
        return list(self.models) if self.settings.new_task().has_measures else []

    def batch_of(self, recording: str) -> str:
        """The name of the batch that holds a recording."""
        if not (names := self.batches_holding([recording])):
            raise InputError(f"the study has no recording named {recording!r}")
        return names[0]

    def batches_holding(self, recordings: Iterable[str]) -> list[str]:
        wanted = set(recordings)
        return [
            name for name, batch in self.batches.items() if not wanted.isdisjoint(batch.recordings)
        ]

    def fold(self, model: str, fold: str) -> Fold:
        return self.protocols[model].fold(fold)

    def folds(self, model: str) -> list[str]:
        """The last is `all`, whose model is kept."""
        return [fold.name for fold in self.protocols[model].folds]

    def training_batches(self, model: str, fold: str) -> list[str]:
        return self.batches_holding(self.fold(model, fold).train)

    def shares(self, model: str) -> dict[str, range]:
        """The parts of a fold's training that each job takes, by a name such as `1of2`."""
        settings = self.models[model]
        n_parts = settings.n_parts
        n_jobs = min(self.settings.jobs_per_fold, n_parts) if isinstance(settings, Trained) else 0
        return {f"{job + 1}of{n_jobs}": range(job, n_parts, n_jobs) for job in range(n_jobs)}

    def given_model(self, model: str) -> str | None:
        """The file of a model that is not trained in this study."""
        settings = self.models[model]
        if not isinstance(settings, Given):
            return None
        return str(self.settings.new_task().given_file(settings))

    def maker(self, model: str, fold: str) -> tuple[str, str] | None:
        """The rule and the job that make a fold's model; None for one that is given.

        A model that has no such fold, as a part of a fused one may not, has its final one.
        """
        settings = self.models[model]
        if isinstance(settings, Given):
            return None
        name = f"{self._trained_as.get(model, model)}/{fold if fold in self.folds(model) else ALL}"
        if isinstance(settings, Assembled):
            return "assemble", name
        # A sweep has jobs enough to fill the cores, and each job takes a second to start.
        is_one_job = model in self.variants and self.settings.jobs_per_fold == 1
        return "fit" if is_one_job else "select", name

    def model_file(self, model: str, fold: str) -> str:
        if job := self.maker(model, fold):
            return f"{self.results}/work/{job[0]}/{job[1]}.npz"
        return str(self.given_model(model))

    @cached_property
    def _trained_as(self) -> dict[str, str]:
        """Models of a sweep that differ only in their decoder share the training of the first."""
        firsts, owners = dict[str, str](), {}
        for name, variant in self.variants.items():
            model = self.models[name]
            if isinstance(model, Trained) and len(model.candidates()) == 1:
                training = variant.sweep + model.model_dump_json(exclude={"decoder"})
                owners[name] = firsts.setdefault(training, name)
        return owners

    @cached_property
    def all_stagers(self) -> dict[str, Stager]:
        """By key."""
        return {stager.key: stager for stagers in self.stagers.values() for stager in stagers}

    def stagings(self, model: str, batches: Iterable[str]) -> list[str]:
        """`<stager>/<batch>` for each job that gets the stages which a model reads."""
        keys = dict.fromkeys(stager.key for stager in self.stagers[model])
        return [f"{key}/{batch}" for batch in batches for key in keys]

    def test_sets(self, model: str, fold: str) -> dict[str, TestSet]:
        """A fold's test recordings, as one set named `test`; in `all`, as sets of a few batches."""
        recordings = self.fold(model, fold).test
        batches, wanted = self.batches_holding(recordings), set(recordings)
        if fold != ALL:
            return {"test": TestSet(recordings, tuple(batches))}
        sets = {}
        for first in range(0, len(batches), _DECODED_AT_ONCE):
            some = batches[first : first + _DECODED_AT_ONCE]
            held = (name for batch in some for name in self.batches[batch].recordings)
            sets[f"from-{some[0]}"] = TestSet(tuple(filter(wanted.__contains__, held)), tuple(some))
        return sets

    def decodings(self, model: str) -> list[str]:
        """`<model>/<fold>/<test set>` for each job that decodes with a model."""
        return [
            f"{model}/{fold}/{part}"
            for fold in self.folds(model)
            for part in self.test_sets(model, fold)
        ]

    def decoding_of(self, model: str, recording: str) -> str:
        """The one of the model's `decodings` that labels a recording."""
        for fold in self.folds(model):
            for part, test in self.test_sets(model, fold).items():
                if recording in test.recordings:
                    return f"{model}/{fold}/{part}"
        raise InputError(f"the model {model!r} labels no recording named {recording!r}")

    def audit_for(self, model: str | None = None, fold: str | None = None) -> str:
        """The name of the audit that a model's training, or a fold's decoding, has to wait for.

        Training waits only for that of its own rows, so that other rows never retrain it. Without
        a model, this is the audit of the whole study.
        """
        if model and isinstance(self.models[model], Trained) and fold != ALL:
            return "-".join(["training", *sorted(self.models[model].needs)])
        return next(reversed(self.audits))

    @cached_property
    def audits(self) -> dict[str, AuditScope]:
        """By name. The last covers the whole study."""
        trained = [name for name, model in self.models.items() if isinstance(model, Trained)]
        training = self.batches_holding(self.protocol.fold(ALL).train)
        scopes = {self.audit_for(name): self._scope(training, [name]) for name in trained}
        with_lights = [s for s in self.samples if (s.lights_off, s.lights_on) != (None, None)]
        whole = self._scope(list(self.batches), list(self.models), with_lights)
        return scopes if list(scopes.values()) == [whole] else scopes | {"all": whole}

    def _scope(
        self, batches: list[str], models: list[str], samples: Iterable[Sample] = ()
    ) -> AuditScope:
        held = {name for batch in batches for name in self.batches[batch].recordings}
        is_tested = self.protocol.name in ("cross-validation", "split")
        tests = [
            Fold(fold.name, fold.train, tuple(filter(held.__contains__, fold.test)))
            for fold in (self.protocol.folds if is_tested else ())
        ]
        training = self.protocol.fold(ALL).train
        # One model stands for all that ask the same, so that a further one changes nothing.
        demanding = {
            str(sorted(needs)): name for name in models if (needs := self.models[name].needs)
        }
        return AuditScope(
            tuple(batches),
            training,
            tuple(tests),
            tuple(demanding.values()),
            tuple(samples),
            self.needs_data,
        )

    def jobs(self) -> Iterator[tuple[str, str]]:
        """Each job's rule, and the name that its log and intermediate files have, in order."""
        for batch in self.batches:
            yield from [("fetch", batch)] if self.fetch_folder else []
            yield from ((rule, batch) for rule in ("load", "features", "annotate"))
        yield from (("audit", name) for name in self.audits)
        yield from (("stager", f"{key}/{b}") for key in self.all_stagers for b in self.batches)
        for model in self.parts_first:
            for fold in self.folds(model):
                job, name = self.maker(model, fold), f"{model}/{fold}"
                if job == ("select", name):
                    yield "quantize", name
                    yield from (("train", f"{name}/{share}") for share in self.shares(model))
                if job and job[1] == name:
                    yield job
            yield from (("decode", name) for name in self.decodings(model))
            yield "evaluate", model
            yield from [("measure", model)] if model in self.measured_models else []
        yield "report", "report"

"""Every job of a study, with its inputs and the key that names its files."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from physiohmm.errors import InputError
from physiohmm.io.recordings import source_files
from physiohmm.io.samples import Sample
from physiohmm.models import designs
from physiohmm.pipeline.fingerprints import code_key, file_key, key, package_key
from physiohmm.pipeline.jobs import Job
from physiohmm.pipeline.protocol import ALL, Fold
from physiohmm.pipeline.resolution import Resolved
from physiohmm.pipeline.tasks import binding
from physiohmm.tasks.sleep import builtin

_MEAN_BATCH, _LARGEST_BATCH, _BATCH_BYTES = 32, 64, 50_000_000
_DECODED_AT_ONCE = 4  # batches
_LABEL_SETTINGS = {"stages", "coding", "label_column", "label_duration", "trim_wake"}


class Plan:
    def __init__(self, resolved: Resolved) -> None:
        self.resolved, self.study, self.results = resolved, resolved.study, resolved.results
        self.jobs: dict[tuple[str, str], Job] = {}
        self._batches = [self._prepare(batch) for batch in self._batched()]
        lights = {
            sample.recording: (sample.lights_off, sample.lights_on)
            for sample in resolved.samples
            if (sample.lights_off, sample.lights_on) != (None, None)
        }
        self.audit = self._audit(self._batches, resolved.models.values(), lights)
        evaluations = [self._model(name, design) for name, design in resolved.models.items()]
        self.report = self._report(evaluations)
        self.markers = [job.output for job in (*evaluations, self.report)]

    def job(self, step: str, wildcards: Any) -> Job:
        name = wildcards.get("job") or wildcards.get("model") or step
        if (step, name) not in self.jobs:
            raise InputError(
                f"{name} is no job of this study. If a setting, an input or the code changed while "
                "it was running, run it again"
            )
        return self.jobs[step, name]

    def _add(self, step: str, label: str, depends_on: object, **fields: Any) -> Job:
        """A job is keyed by its code, by `depends_on`, and by the names of the jobs before it."""
        work = f"{self.results}/work/"
        earlier = {
            name: [path.removeprefix(work) for path in paths if path.startswith(work)]
            if isinstance(paths, list)
            else paths.removeprefix(work)
            for name, paths in fields.get("inputs", {}).items()
        }
        own = key(code_key(step, self.study.task), self.study.task, depends_on, earlier)
        published = step in ("evaluate", "report")
        name = f"{label}.{own}" if label else own
        ending = {"fetch": ".done", "load": ""}.get(step, ".npz")
        output = f"{work}current/{name}" if published else f"{work}{step}/{name}{ending}"
        job = Job(step, name, output, self.study, **fields)
        self.jobs[step, label if published else name] = job
        return job

    def _batched(self) -> Iterator[list[Sample]]:
        """Training rows never share a batch with others, and a new row disturbs only its own."""
        dataset = self.resolved.dataset

        def role(sample: Sample) -> tuple[bool, bool]:
            return sample.annotation is None, sample.split == "test"

        for _, group in groupby(sorted(self.resolved.samples, key=role), role):
            batch: list[Sample] = []
            size = 0
            for sample in group:
                batch.append(sample)
                size += sum(found[1] for found in self._files(sample, ("signal", "features")))
                border = int(key(sample.recording), 16) % _MEAN_BATCH == 0
                most = dataset.recordings_per_job if dataset else _LARGEST_BATCH
                if len(batch) >= most or (not dataset and (border or size > _BATCH_BYTES)):
                    yield batch
                    batch, size = [], 0
            if batch:
                yield batch

    def _files(self, sample: Sample, columns: Sequence[str]) -> list[tuple[str, int, int, int]]:
        """Files that a job fetches are known by that job's key instead."""
        paths = [getattr(sample, column) for column in columns if not self.resolved.data]
        files = [file for path in paths if path for file in source_files(path)]
        return [file_key(file) for file in files if file.is_file()]

    def _prepare(self, samples: list[Sample]) -> Job:
        study, sources = self.study, binding(self.study).sources
        names = [sample.recording for sample in samples]
        fetched = []
        if self.resolved.data:
            context = {"dataset": self.resolved.dataset, "folder": self.resolved.data}
            chosen = study.dataset and study.dataset.name
            fetched = [
                self._add("fetch", "", [chosen, names], samples=samples, context=context).output
            ]
        labelling = study.model_dump(include=_LABEL_SETTINGS)
        found = [self._files(sample, sources) for sample in samples]
        signals = [found, [[s.eeg, s.eog, s.emg, s.ecg] for s in samples]]
        reading = [names, signals, study.units, study.epoch, "annotation" in sources and labelling]
        files = _declared(file for own in found for file in own)
        inputs: dict[str, Any] = {"files": [*fetched, *files]}
        load = self._add("load", "", reading, samples=samples, inputs=inputs)
        features = self._add("features", "", (), samples=samples, inputs={"loaded": load.output})
        labels = [self._files(sample, ["annotation"]) for sample in samples]
        rows = [[sample.subject, sample.annotation is None] for sample in samples]
        files = _declared(file for own in labels for file in own)
        inputs = {"features": features.output, "files": [*fetched, *files]}
        return self._add("annotate", "", [labels, rows, labelling], samples=samples, inputs=inputs)

    def _holding(self, names: Sequence[str]) -> list[Job]:
        wanted = set(names)
        return [job for job in self._batches if any(s.recording in wanted for s in job.samples)]

    def _audit(
        self, batches: Sequence[Job], models: Iterable[designs.AnyDesign], lights: dict[str, Any]
    ) -> Job:
        samples = [sample for job in batches for sample in job.samples]
        names = {sample.recording for sample in samples}
        tested = {
            f"{protocol.name} {fold.name}": [fold.train, sorted(names & set(fold.test))]
            for protocol in self.resolved.protocols.values()
            for fold in protocol.folds
            if protocol.name in ("cross-validation", "split")
        }
        inputs = {"examples": [job.output for job in batches]}
        training = {n for p in self.resolved.protocols.values() for n in p.folds[-1].train}
        needs = sorted({need for design in models for need in design.needs})
        context: dict[str, Any] = {"tested": list(tested.values()), "training": training}
        context |= {"needs": needs, "lights": lights}
        depends_on = [self.study.skip_bad, tested, sorted(training), needs, lights]
        return self._add("audit", "", depends_on, samples=samples, inputs=inputs, context=context)

    def _model(self, name: str, design: designs.AnyDesign) -> Job:
        protocol = self.resolved.protocols[name]
        decoded, models, audit = [], {}, self.audit
        if isinstance(design, designs.Trained):
            # Training waits for the audit of its own rows only, so other rows never retrain it.
            audit = self._audit(self._holding(protocol.folds[-1].train), [design], {})
            models = {f.name: self._training(name, design, f, audit) for f in protocol.folds}
            identity = None
        else:
            path = design.path.expanduser() if design.kind == "saved" else builtin.PATH
            models = {ALL: str(path)}
            identity = file_key(path) if design.kind == "saved" else None
        for fold in protocol.folds:
            batches = self._holding(fold.test)
            size = _DECODED_AT_ONCE if fold.name == ALL else max(len(batches), 1)
            for first in range(0, len(batches), size):
                some, wanted = batches[first : first + size], set(fold.test)
                samples = [s for job in some for s in job.samples if s.recording in wanted]
                study = self.study
                depends_on = [design.decoder, study.complete, study.seed, identity, _names(samples)]
                inputs = {"model": models[fold.name], "examples": [job.output for job in some]}
                inputs["audit"] = (self.audit if fold.name == ALL else audit).output
                fields = {"samples": samples, "inputs": inputs, "design": design, "fold": fold}
                decoded.append(
                    self._add("decode", f"{name}.{fold.name}", depends_on, **fields).output
                )
        samples = self.resolved.samples
        return self._add(
            "evaluate",
            name,
            [self.study.seed, identity, [[s.lights_off, s.lights_on] for s in samples]],
            samples=samples,
            inputs={
                "decoded": decoded,
                "models": list(models.values()),
                "audit": self.audit.output,
            },
            design=design,
            protocols={name: protocol},
            context={"synthetic": bool(self.resolved.dataset and self.resolved.dataset.synthetic)},
        )

    def _training(self, name: str, design: designs.Trained, fold: Fold, audit: Job) -> str:
        label, fields = f"{name}.{fold.name}", {"design": design, "fold": fold}
        data = {
            "examples": [job.output for job in self._holding(fold.train)],
            "audit": audit.output,
        }
        depends_on = [design.model_dump(exclude={"decoder"}), fold.train, self.study.seed]
        if len(design.candidates()) > 1:
            depends_on += [design.decoder, package_key("evaluation")]
        quantized = self._add("quantize", label, depends_on, inputs=data, **fields)
        data = {**data, "prepared": quantized.output}
        n_jobs = min(self.study.jobs_per_fold, design.n_parts)
        shares = [list(range(design.n_parts))[first::n_jobs] for first in range(n_jobs)]
        parts = [
            self._add("train", label, s, inputs=data, parts=s, **fields).output for s in shares
        ]
        return self._add("select", label, (), inputs={**data, "parts": parts}, **fields).output

    def _report(self, evaluations: Sequence[Job]) -> Job:
        resolved, names = self.resolved, list(self.resolved.models)
        inputs = {
            "metrics": [f"{self.results}/{name}/metrics.json" for name in names],
            "models": [f"{self.results}/{name}/model.npz" for name in names],
            "decoded": [path for job in evaluations for path in job.inputs["decoded"]],
            "examples": [job.output for job in self._batches],
            "audit": self.audit.output,
        }
        context = {
            "name": resolved.source.stem if resolved.source else self.results.name,
            "models": resolved.models,
            "decoded": {
                n: job.inputs["decoded"] for n, job in zip(names, evaluations, strict=True)
            },
            "dataset": resolved.dataset,
            "results": str(self.results),
        }
        extras = [sample.extra for sample in resolved.samples]
        depends_on = [self.study.model_dump(), [job.name for job in evaluations], extras]
        fields = {"samples": resolved.samples, "protocols": resolved.protocols, "context": context}
        return self._add("report", "report", [depends_on, context["name"]], inputs=inputs, **fields)


def _declared(files: Iterable[tuple[str, int, int, int]]) -> list[str]:
    """Snakemake would take braces for wildcards. The job's key covers such a file all the same."""
    return sorted({path for path, *_ in files if not {"{", "}"} & set(path)})


def _names(samples: Sequence[Sample]) -> list[str]:
    return [sample.recording for sample in samples]

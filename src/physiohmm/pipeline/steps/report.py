"""Write the report, and the record of what the results came from."""

import json
import platform
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from physiohmm.io import archive
from physiohmm.io.ledger import Ledger
from physiohmm.io.records import Audit
from physiohmm.io.table_files import tables_in
from physiohmm.models.prediction import Outcome
from physiohmm.models.settings import Trained
from physiohmm.pipeline.cohort import entries, outcomes_of
from physiohmm.pipeline.fingerprints import checksum, code_key, versions
from physiohmm.pipeline.study import Study
from physiohmm.plugins import plugin_files
from physiohmm.reporting.data import ModelResults, ReportData
from physiohmm.tasks.trained import TrainedModel
from physiohmm.version import __version__

PROVENANCE_VERSION = 1


def report(study: Study, decoded: Sequence[str], examples: Sequence[str], audit: str) -> None:
    """`decoded` has the files of all models. `report.html` is written last."""
    findings: Audit = archive.load(audit)
    task, models, results = study.settings.new_task(), {}, {}

    def outcomes(name: str) -> list[Outcome]:
        files = [path for path in decoded if Path(path).parents[1].name == name]
        return outcomes_of(files, findings, study.samples, sampled=name == data.leader)[1]

    for name, settings in study.models.items():
        metrics = json.loads((study.results / name / "metrics.json").read_text("utf-8"))
        models[name] = TrainedModel.load(study.results / name / "model.npz")
        variant = study.variants.get(name)
        results[name] = ModelResults(
            metrics,
            models[name].predictor,
            partial(outcomes, name),
            task.main_scores(metrics) if metrics["n_recordings"] else {},
            settings.origin,
            tables_in(study.results / name / "tables"),
            variant.sweep if variant else None,
            variant.values if variant else {},
        )
    dataset, record = study.dataset, _provenance(study, findings, models)
    data = ReportData(
        study.name,
        study.samples,
        results,
        findings,
        lambda names: (example for _, example in entries(examples, names)),
        synthetic=bool(dataset and dataset.synthetic),
        credit=dataset.credit if dataset else None,
        provenance=record,
        grouping=study.grouping,
    )
    with Ledger(study.results, "report").publishing(last="report.html") as draft:
        text = json.dumps(record, indent=1, ensure_ascii=False)
        (draft / "provenance.json").write_text(text + "\n", encoding="utf-8")
        task.report().write(data, draft)


def _provenance(study: Study, audit: Audit, models: Mapping[str, TrainedModel]) -> dict[str, Any]:
    task, settings = study.settings.new_task(), study.settings.model_dump(mode="json")
    for name, model in study.models.items():
        if isinstance(model, Trained):
            # A list stays a list: each fold's choice from it is in the model's metrics.
            filled = model.filled(dict(models[name].settings))
            settings["models"][name] = filled.model_dump(mode="json", exclude=set(task.unused))
    settings["results"] = str(study.results)
    if task.labels == task.stages.names:
        settings["stages"] = settings["stages"] or "aasm"
    staged = {
        row.recording: {
            f"{path.name} ({column})": checksum(path)
            for column, path in row.stagers.items()
            if path.is_file()
        }
        for row in study.samples
    }
    plugins = (Path(path).expanduser().absolute() for path in study.settings.plugins)
    return {
        "format_version": PROVENANCE_VERSION,
        "settings": {name: settings[name] for name in ("task", "samples", "dataset", *settings)},
        "code": code_key(),
        "plugins": {file.name: checksum(file) for path in plugins for file in plugin_files(path)},
        "versions": {
            "physiohmm": __version__,
            "python": platform.python_version(),
            "snakemake": version("snakemake"),
            **versions(),
            **{s.kind: s.version for s in study.all_stagers.values() if s.version},
        },
        "platform": f"{platform.system()} {platform.machine()}",
        "sha256": {
            row.recording: row.checksums | staged[row.recording] for row in audit.recordings
        },
    }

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
from physiohmm.pipeline import cohort
from physiohmm.pipeline.fingerprints import package_key, versions
from physiohmm.pipeline.jobs import Job
from physiohmm.pipeline.tasks import binding
from physiohmm.reporting.material import Material, ModelResults
from physiohmm.reporting.page import write_report
from physiohmm.tasks.base import Outcome

PROVENANCE_VERSION = 1


def report(
    job: Job,
    metrics: Sequence[str],
    models: Sequence[str],
    examples: Sequence[str],
    audit: str,
    page: str,
) -> None:
    """`page` is the file that is written last. The figures, tables and provenance go beside it."""
    found: Audit = archive.load(audit)

    def outcomes(name: str) -> list[Outcome]:
        return cohort.outcomes_of(job.context["decoded"][name], found, job.samples)[1]

    results = {
        name: ModelResults(
            json.loads(Path(scores).read_text("utf-8")),
            archive.load(model),
            partial(outcomes, name),
        )
        for name, scores, model in zip(job.context["models"], metrics, models, strict=True)
    }
    dataset, record = job.context["dataset"], _provenance(job, found, results)
    material = Material(
        job.context["name"],
        job.samples,
        results,
        found,
        partial(cohort.entries, examples),
        synthetic=bool(dataset and dataset.synthetic),
        credit=dataset.credit if dataset else None,
        provenance=record,
    )
    with Ledger(Path(page).parent, "report").publishing(last="report.html") as draft:
        text = json.dumps(record, indent=1, ensure_ascii=False)
        (draft / "provenance.json").write_text(text + "\n", encoding="utf-8")
        (draft / "figures").mkdir()
        (draft / "tables").mkdir()
        write_report(material, draft / "report.html", draft / "figures", draft / "tables")


def _provenance(job: Job, audit: Audit, results: Mapping[str, ModelResults]) -> dict[str, Any]:
    bound, designs = binding(job.study), {}
    for name, design in job.context["models"].items():
        settings = design.model_dump(mode="json")
        if results[name].is_trained_here:
            # A list stays a list: each fold's choice from it is in the model's metrics.
            taken = results[name].stored.design
            settings |= {key: taken[key] for key, value in settings.items() if value is None}
            settings = {key: settings[key] for key in settings if key not in bound.task().unused}
        designs[name] = settings
    study = job.study.model_dump(mode="json") | {
        "results": job.context["results"],
        "models": designs,
    }
    study["stages"] = study["stages"] or bound.default_stages
    return {
        "format_version": PROVENANCE_VERSION,
        "settings": study,
        "code": package_key(),
        "versions": {
            "physiohmm": version("physiohmm"),
            "python": platform.python_version(),
            "snakemake": version("snakemake"),
            **versions(),
        },
        "platform": f"{platform.system()} {platform.machine()}",
        "sha256": {row["recording"]: row.get("checksums", {}) for row in audit.rows},
    }

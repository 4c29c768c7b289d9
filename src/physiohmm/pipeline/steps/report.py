"""Write the report, and the record of what the results came from."""

import json
import platform
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from physiohmm.io import archive
from physiohmm.io.atomic import replacing
from physiohmm.io.records import Audit
from physiohmm.pipeline import cohort
from physiohmm.pipeline.fingerprints import package_key, versions
from physiohmm.pipeline.jobs import Job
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
    *,
    page: str,
    provenance: str,
    figures: str,
    tables: str,
) -> None:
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
    dataset, record = job.context["dataset"], _provenance(job, found)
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
    with replacing(provenance) as draft:
        draft.write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
    with replacing(page) as html, replacing(figures) as pictures, replacing(tables) as sheets:
        pictures.mkdir()
        sheets.mkdir()
        write_report(material, html, pictures, sheets)


def _provenance(job: Job, audit: Audit) -> dict[str, Any]:
    designs = {name: own.model_dump(mode="json") for name, own in job.context["models"].items()}
    return {
        "format_version": PROVENANCE_VERSION,
        "settings": job.study.model_dump(mode="json") | {"models": designs},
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

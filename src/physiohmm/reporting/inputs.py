"""What was read, and what the results came from."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

from physiohmm.reporting.document import Document, Row
from physiohmm.reporting.material import Material
from physiohmm.reporting.wording import listed

_PATHS = ("samples", "results", "path")


def write(document: Document, material: Material) -> None:
    _audit(document, material)
    _provenance(document, material)


def _audit(document: Document, material: Material) -> None:
    audit = material.audit
    document.section("Inputs")
    skipped = [{"Recording": name, "Why": fault} for name, fault in sorted(audit.skipped.items())]
    document.table("skipped", skipped, "Recordings that were skipped.")
    notes = [{"Note": note} for note in audit.notes]
    document.table("notes", notes, "Recordings with the same content.", shown=10)
    usable = [row for row in audit.rows if row["recording"] not in audit.skipped]
    totals: Counter[str] = Counter()
    for row in usable:
        totals.update(row.get("counts", {}))
    if totals:
        counts = listed((f"{count:,} {label}" for label, count in totals.items()), 30)
        document.text(f"The reference labels of all recordings are {counts}.")
    left_out = Counter(note for row in usable for note in row["left_out"])
    columns = [{"Note": note, "Recordings": count} for note, count in left_out.items()]
    document.table("columns left out", columns, "Columns of the feature tables that are not used.")
    usable.sort(key=lambda row: (-row.get("unusable_share", 0), row.get("scored_share", 1)))
    rows = [_audited(row) for row in usable]
    filled = [title for title in rows[0] if any(row[title] not in (None, "") for row in rows)]
    caption = "What was read, with the least usable recordings first."
    document.table(
        "inputs", [{t: row[t] for t in filled} for row in rows], caption, shown=12, digits=1
    )


def _audited(row: dict[str, Any]) -> Row:
    def percent(name: str) -> float | None:
        return 100 * row[name] if name in row else None

    channels = row.get("channels", ())
    named = (
        f"{own['name']} ({own['rate']:g} Hz{', unit unknown' * (own['unit'] == 'unknown')})"
        for own in channels
    )
    return {
        "Recording": row["recording"],
        "Subject": row["subject"],
        "Minutes": row["seconds"] / 60,
        "Channels": ", ".join(named),
        "Gaps (s)": max((own["gap_seconds"] for own in channels), default=None),
        "Unusable (%)": percent("unusable_share"),
        "Usable, by channel": "; ".join(
            ", ".join([f"{quality['name']} {quality['usable_share']:.1%}", *quality["notes"]])
            for quality in row["quality"]
        ),
        "Labelled (%)": percent("scored_share") or 0.0,
        "Notes": "; ".join(row.get("notes", ())),
    }


def _provenance(document: Document, material: Material) -> None:
    record = material.provenance
    document.section("Provenance")
    document.facts(
        {
            "Software": ", ".join(f"{name} {own}" for name, own in record["versions"].items()),
            "Platform": record["platform"],
            "Code": f"SHA-256 {record['code']}",
        }
    )
    study = {name: own for name, own in material.settings.items() if name != "models"}
    rows = [{"Of": "the study", "Settings": ", ".join(_spelt(study))}]
    for name, design in material.settings["models"].items():
        rows.append({"Of": f"model {name}", "Settings": ", ".join(_spelt(design))})
    caption = "Settings, without those that were left open. Of a path, only the last part is shown."
    document.table("settings", rows, caption)
    sums = [
        {"Recording": recording, "File": file, "SHA-256": digest}
        for recording, files in record["sha256"].items()
        for file, digest in files.items()
    ]
    if sums:
        document.text(f"Each input file's checksum is in {document.file('checksums', sums)}.")


def _spelt(settings: Mapping[str, Any]) -> Iterator[str]:
    for name, value in settings.items():
        if value in (None, [], {}):
            continue
        if name == "dataset":
            yield f"dataset: {{{', '.join(_spelt(value))}}}"
        elif isinstance(value, str):
            yield f"{name}: {PurePath(value).name if name in _PATHS else value}"
        else:
            yield f"{name}: {json.dumps(value, ensure_ascii=False)}"

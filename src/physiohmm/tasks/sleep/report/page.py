"""What the report says of sleep."""

from collections.abc import Iterator

from physiohmm.measures.findings import Findings
from physiohmm.reporting import dynamics, summaries
from physiohmm.reporting.data import ReportData
from physiohmm.reporting.document import Document
from physiohmm.reporting.methods import HRV_PHRASE, epochs_phrase
from physiohmm.reporting.page import Report
from physiohmm.tasks.sleep.models.predictor import SAMPLED_PATHS
from physiohmm.tasks.sleep.report import agreement, nights
from physiohmm.wording import counted


class SleepReport(Report):
    def write_recordings(self, document: Document, data: ReportData) -> None:
        if data.scored:
            agreement.write(document, data)
        nights.write(document, data)

    def write_measures(self, document: Document, data: ReportData, findings: Findings) -> None:
        (dynamics if data.grouping else summaries).write(document, data, findings)

    def caveats(self, data: ReportData) -> Iterator[str]:
        settings = data.settings
        if settings["complete"]:
            kept = sum(int(o.prediction.columns["scored"].sum()) for o in data.outcomes.values())
            total = sum(len(o.prediction.annotations.labels) for o in data.outcomes.values())
            yield (
                f"With “complete”, the {counted(kept, 'scored epoch')} were kept, and "
                f"{total - kept:,} were filled in. The filled epochs were not checked against "
                "anything."
            )
        if settings["trim_wake"] is not None:
            yield (
                f"With “trim_wake”, annotated nights were cut to {settings['trim_wake']:g} min "
                "either side of the reference's sleep. Scores do not compare with those on whole "
                "recordings, and sleep latency and efficiency refer to the cut night."
            )

    def preparation(self, data: ReportData) -> Iterator[str]:
        yield epochs_phrase(data)
        samples, margin = data.samples, data.settings["trim_wake"]
        if any(sample.features for sample in samples):
            yield "Features were read from the tables that the sheet names."
        given = {
            bool(sample.beats) for sample in samples if sample.beats or "ecg" in sample.channels
        }
        if given:
            ways = ["detected in the ECG", "given in the sheet"]
            used = " or ".join(ways[way] for way in sorted(given))
            yield f"Heart features came from beats {used}."
            yield f"Within each stage, and after a screen for premature beats, {HRV_PHRASE}"
        if margin is not None:
            yield f"Annotated nights were cut to {margin:g} min either side of the scored sleep."

    def scoring(self) -> str:
        return (
            "Agreement was measured on the scored epochs. Sleep statistics follow the AASM's "
            f"definitions, for the decoded hypnogram and for {SAMPLED_PATHS} sampled paths."
        )

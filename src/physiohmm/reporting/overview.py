"""The first screen: which data, which protocol, which model won, and how sure that is."""

from collections.abc import Iterator

from physiohmm.evaluation.bootstrap import FEWEST_SUBJECTS
from physiohmm.reporting import hypnograms
from physiohmm.reporting.caveats import caveats
from physiohmm.reporting.comparison import estimate, lead_over
from physiohmm.reporting.document import Document
from physiohmm.reporting.material import Material
from physiohmm.reporting.methods import data_phrase, protocol_phrases
from physiohmm.reporting.wording import counted, listed, written


def write(document: Document, material: Material) -> None:
    document.section("Summary")
    facts = {"Data": f"{data_phrase(material)}.", "Protocol": " ".join(protocol_phrases(material))}
    document.facts(facts)
    if not material.scored:
        document.text(*_without_scores(material), kind="verdict")
    elif material.task == "hypnograms":
        document.text(*hypnograms.verdict(material), kind="verdict")
    else:
        document.text(*_verdict(material), kind="verdict")
        document.text(_in_the_fields_terms(material))
        _models(document, material)
    for caveat in caveats(material):
        document.text(caveat, kind="caveat")


def _without_scores(material: Material) -> Iterator[str]:
    yield f"The model “{material.leader}” labelled {counted(len(material.outcomes), 'recording')}."
    if material.settings["complete"]:
        yield "Partly scored nights were completed, so there is no cross-validated score."
    elif any(sample.annotation for sample in material.samples):
        yield "No annotated recording was held out of training, so there are no scores."
    else:
        yield "There are no annotations, so there are no scores."


def _verdict(material: Material) -> Iterator[str]:
    (name, best), *others = material.scored.items()
    subjects = counted(best.metrics["n_subjects"], "subject")
    kappa = estimate(best.metrics, "kappa")
    if kappa.value is None:
        yield f"The kappa of “{name}” on {subjects} is undefined: there is nothing to tell apart."
        return
    ranks = "ranks first, with" if others else "reached"
    yield f"The model “{name}” {ranks} a Cohen's kappa of {kappa} on {subjects}."
    if best.metrics["seen_in_training"]:
        yield "This includes subjects that it was trained on."
    if kappa.interval is None:
        yield f"These subjects are too few for an interval, which needs {FEWEST_SUBJECTS}."
    if not others:
        return
    rival, results = others[0]
    if results.metrics["seen_in_training"]:
        yield f"The model “{rival}” was run on its own training data, and is not compared."
        return
    lead, _ = lead_over(material, rival)
    yield f"Its paired lead over “{rival}” is {lead}" + (
        "."
        if lead.interval is None
        else ", more than the choice of subjects explains."
        if lead.sign > 0
        else ", so these subjects do not show which is better."
        if lead.sign == 0
        else f": on the recordings that both scored, “{rival}” is better."
    )


def _in_the_fields_terms(material: Material) -> str:
    """The scores that papers on the ECG quote, which is seldom kappa."""
    metrics, name = material.models[material.leader].metrics, material.leader
    if material.task == "beats":
        found = (f"{written(metrics['ec57'][label]['f1'])} for {label}" for label in "SV")
        return f"By ANSI/AAMI EC57, the F1 of “{name}” is {listed(found)} beats."
    if material.task == "waves":
        found = (f"{written(own['f1'])} ({edge})" for edge, own in metrics["boundaries"].items())
        return (
            f"Within 150 ms, “{name}” finds boundaries with an F1 of {listed(found)}. Kappa "
            "compares the labels at ticks that are 4 ms apart."
        )
    return ""


def _models(document: Document, material: Material) -> None:
    rows = []
    for name, model in material.scored.items():
        scores = model.metrics
        rows.append(
            {
                "Model": name,
                "Kind": scores["kind"],
                "Recordings": scores["n_recordings"],
                "Kappa": estimate(scores, "kappa"),
                "Accuracy": estimate(scores, "accuracy"),
                "Macro F1": estimate(scores, "macro_f1"),
            }
        )
    steps = written(material.models[material.leader].metrics["n"])
    caption = f"Scores pooled over {steps} {material.step}s."
    if material.has_intervals:
        caption += " The 95% intervals are from a bootstrap over subjects."
    if missing := material.models[material.leader].metrics["missing"]:
        caption += f" The {missing:,} that “{material.leader}” marked as missing signal count too."
    document.table("models", rows, caption)

from physiohmm.pipeline.workflow import Rules

# Checks the study (without one, the demo) and plans its jobs, before any of them starts.
STUDY = Rules(config, workflow)
RESULTS = STUDY.results


wildcard_constraints:
    job=r"[^/]+",
    model=r"[^/.]+",


include: "workflow/rules/inputs.smk"
include: "workflow/rules/models.smk"
include: "workflow/rules/results.smk"


rule all:
    default_target: True
    input:
        f"{RESULTS}/report.html",
        STUDY.plan.markers,


onstart:
    STUDY.folder.begin()


onsuccess:
    STUDY.folder.succeed()


onerror:
    STUDY.folder.fail()

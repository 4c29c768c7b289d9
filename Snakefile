from physiohmm.pipeline.resources import scaled
from physiohmm.pipeline.workflow import Run

# Checks the study (without one, the demo) before any job starts.
RUN = Run(config, workflow)
STUDY = RUN.study
SETTINGS = STUDY.settings
RESULTS = str(STUDY.results)
WORK = f"{RESULTS}/work"
LOGS = f"{RESULTS}/logs"


wildcard_constraints:
    recording=r"[^/]+",
    batch=r"[^/.]+",  # One recording's name, or first--last for several small ones.
    model=r"[^/.]+",
    fold=r"fold\d+|all",  # `all` trains on every training row, and gives the model that is kept.


include: "workflow/rules/inputs.smk"
include: "workflow/rules/models.smk"
include: "workflow/rules/results.smk"


rule all:
    default_target: True
    input:
        report=f"{RESULTS}/report.html",
        stamps=RUN.all_stamps,

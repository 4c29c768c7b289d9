rule mark:
    """Name the study's current state, so that results from any other are made again."""
    output:
        touch(f"{RESULTS}/work/current/{{job}}"),
    log:
        f"{RESULTS}/logs/mark/{{job}}.log",
    localrule: True


# No folder is declared as an output: Snakemake would empty it, with whatever a user has put there.
rule evaluate:
    """Write a model's predictions, tables and scores."""
    input:
        unpack(STUDY.inputs("evaluate")),
    output:
        metrics=f"{RESULTS}/{{model}}/metrics.json",
        model=f"{RESULTS}/{{model}}/model.npz",
    log:
        f"{RESULTS}/logs/evaluate/{{model}}.log",
    conda:
        "../environment.yaml"
    resources:
        mem_mb=STUDY.memory("evaluate"),
        runtime=STUDY.minutes("evaluate"),
    params:
        job=STUDY.job("evaluate"),
    script:
        "../scripts/evaluate.py"


rule report:
    """Write the report, its figures and tables, and the provenance."""
    input:
        unpack(STUDY.inputs("report")),
    output:
        page=report(f"{RESULTS}/report.html", category="Study"),
        provenance=f"{RESULTS}/provenance.json",
    log:
        f"{RESULTS}/logs/report/report.log",
    conda:
        "../environment.yaml"
    resources:
        mem_mb=STUDY.memory("report"),
        runtime=STUDY.minutes("report"),
    params:
        job=STUDY.job("report"),
    script:
        "../scripts/report.py"

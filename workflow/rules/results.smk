# No folder is declared as an output: Snakemake would empty it, with whatever a user has put there.
rule evaluate:
    """Write a model's scores, and its predictions/ and tables/ beside them."""
    input:
        decoded=lambda w: expand(f"{WORK}/decode/{{job}}.npz", job=STUDY.decodings(w.model)),
        models=lambda w: [RUN.model_file(w.model, fold) for fold in STUDY.folds(w.model)],
        audit=f"{WORK}/audit/{STUDY.audit_for()}.npz",
        stamp=RUN.stamp("evaluate", "{model}"),
    output:
        metrics=f"{RESULTS}/{{model}}/metrics.json",
        model=f"{RESULTS}/{{model}}/model.npz",
    log:
        f"{LOGS}/evaluate/{{model}}.log",
    conda:
        "../environment.yaml"
    resources:
        mem_mb=scaled(1000, 4),
        runtime=scaled(15, 0.05),
    params:
        study=STUDY,
    script:
        "../scripts/evaluate.py"


rule measure:
    """Measure each recording's labels and hidden states, and compare them between groups."""
    input:
        examples=expand(rules.annotate.output.examples, batch=STUDY.batches),
        decoded=lambda w: expand(f"{WORK}/decode/{{job}}.npz", job=STUDY.decodings(w.model)),
        model=lambda w: RUN.model_file(w.model, "all"),
        audit=f"{WORK}/audit/{STUDY.audit_for()}.npz",
        stamp=RUN.stamp("measure", "{model}"),
    output:
        measures=f"{RESULTS}/{{model}}/tables/measures.tsv",
    log:
        f"{LOGS}/measure/{{model}}.log",
    conda:
        "../environment.yaml"
    resources:
        mem_mb=scaled(1200, 4),
        runtime=scaled(15, 0.05),
    params:
        study=STUDY,
    script:
        "../scripts/measure.py"


rule prediction_table:
    """One recording's predictions as a target, for you or for a rule of your own."""
    input:
        metrics=f"{RESULTS}/{{model}}/metrics.json",
        decoded=lambda w: f"{WORK}/decode/{STUDY.decoding_of(w.model, w.recording)}.npz",
        audit=f"{WORK}/audit/{STUDY.audit_for()}.npz",
    output:
        table=f"{RESULTS}/{{model}}/predictions/{{recording}}.tsv",
    log:
        f"{LOGS}/prediction_table/{{model}}/{{recording}}.log",
    localrule: True
    conda:
        "../environment.yaml"
    resources:
        mem_mb=scaled(1000, 4),
        runtime=scaled(15, 0.05),
    params:
        study=STUDY,
    script:
        "../scripts/prediction_table.py"


rule report:
    """Write the report, its figures/ and tables/, and the provenance."""
    input:
        metrics=expand(rules.evaluate.output.metrics, model=STUDY.models),
        models=expand(rules.evaluate.output.model, model=STUDY.models),
        measures=expand(rules.measure.output.measures, model=STUDY.measured_models),
        decoded=[
            f"{WORK}/decode/{job}.npz" for model in STUDY.models for job in STUDY.decodings(model)
        ],
        examples=expand(rules.annotate.output.examples, batch=STUDY.batches),
        audit=f"{WORK}/audit/{STUDY.audit_for()}.npz",
        stamp=RUN.stamp("report", "report"),
    output:
        page=report(f"{RESULTS}/report.html", category="Study"),
        provenance=f"{RESULTS}/provenance.json",
    log:
        f"{LOGS}/report/report.log",
    conda:
        "../environment.yaml"
    resources:
        mem_mb=scaled(1000, 4),
        runtime=scaled(15, 0.05),
    params:
        study=STUDY,
    script:
        "../scripts/report.py"


rule stamp:
    """In a dry run, this stands for the stamps that a real run writes before its first job."""
    output:
        touch(f"{WORK}/stamps/{{stamp}}.stamp"),
    log:
        f"{LOGS}/stamp/{{stamp}}.log",
    localrule: True

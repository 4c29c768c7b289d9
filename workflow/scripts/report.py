from physiohmm.pipeline.jobs import logged
from physiohmm.pipeline.steps.report import report

inputs, output = snakemake.input, snakemake.output
with logged(snakemake.log[0]):
    report(
        snakemake.params.job,
        inputs.metrics,
        inputs.models,
        inputs.examples,
        inputs.audit,
        output.page,
    )

from physiohmm.pipeline.jobs import logged
from physiohmm.pipeline.steps.report import report

inputs, params = snakemake.input, snakemake.params
with logged(snakemake.log[0]):
    report(params.study, inputs.decoded, inputs.examples, inputs.audit)

from physiohmm.pipeline.jobs import logged
from physiohmm.pipeline.steps.audit import audit

inputs, output, params = snakemake.input, snakemake.output, snakemake.params
with logged(snakemake.log[0]):
    audit(params.settings, params.scope, inputs.examples, output.audit)

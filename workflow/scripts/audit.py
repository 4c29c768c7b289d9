from physiohmm.pipeline.jobs import logged
from physiohmm.pipeline.steps.audit import audit

inputs, output = snakemake.input, snakemake.output
with logged(snakemake.log[0]):
    audit(snakemake.params.job, inputs.examples, output[0])

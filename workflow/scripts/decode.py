from physiohmm.pipeline.jobs import logged
from physiohmm.pipeline.steps.decode import decode

inputs, output = snakemake.input, snakemake.output
with logged(snakemake.log[0]):
    decode(snakemake.params.job, inputs.model, inputs.examples, inputs.audit, output[0])

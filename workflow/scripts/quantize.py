from physiohmm.pipeline.jobs import logged
from physiohmm.pipeline.steps.quantize import quantize

inputs, output = snakemake.input, snakemake.output
with logged(snakemake.log[0]):
    quantize(snakemake.params.job, inputs.examples, inputs.audit, output[0])

from physiohmm.pipeline.jobs import logged
from physiohmm.pipeline.steps.annotate import annotate

inputs, output = snakemake.input, snakemake.output
with logged(snakemake.log[0]):
    annotate(snakemake.params.job, inputs.features, output[0])

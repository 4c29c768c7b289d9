from physiohmm.pipeline.jobs import logged
from physiohmm.pipeline.steps.annotate import annotate

inputs, output, params = snakemake.input, snakemake.output, snakemake.params
with logged(snakemake.log[0]):
    annotate(params.settings, params.batch, inputs.features, output.examples, output.checksums)

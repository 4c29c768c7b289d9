from physiohmm.pipeline.jobs import logged
from physiohmm.pipeline.steps.features import features

inputs, output, params = snakemake.input, snakemake.output, snakemake.params
with logged(snakemake.log[0]):
    features(params.settings, params.batch, inputs.channels, output.features, params.results)

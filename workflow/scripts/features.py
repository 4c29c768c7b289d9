from physiohmm.pipeline.jobs import logged
from physiohmm.pipeline.steps.features import features

inputs, output = snakemake.input, snakemake.output
with logged(snakemake.log[0]):
    features(snakemake.params.job, inputs.loaded, output[0])

from physiohmm.pipeline.jobs import logged
from physiohmm.pipeline.steps.load import load

output, params = snakemake.output, snakemake.params
with logged(snakemake.log[0]):
    load(params.settings, params.batch, output.channels, output.checksums)

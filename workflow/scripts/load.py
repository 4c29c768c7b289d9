from physiohmm.pipeline.jobs import logged
from physiohmm.pipeline.steps.load import load

output = snakemake.output
with logged(snakemake.log[0]):
    load(snakemake.params.job, output[0])

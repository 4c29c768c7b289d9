from physiohmm.pipeline.jobs import logged
from physiohmm.pipeline.steps.fetch import fetch

output = snakemake.output
with logged(snakemake.log[0]):
    fetch(snakemake.params.job, output[0])

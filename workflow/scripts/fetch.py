from physiohmm.pipeline.jobs import logged
from physiohmm.pipeline.steps.fetch import fetch

output, params = snakemake.output, snakemake.params
with logged(snakemake.log[0]):
    fetch(params.dataset, params.batch, params.folder, output.done)

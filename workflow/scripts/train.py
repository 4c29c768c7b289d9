from physiohmm.pipeline.jobs import logged
from physiohmm.pipeline.steps.train import train

inputs, output = snakemake.input, snakemake.output
with logged(snakemake.log[0]):
    train(snakemake.params.job, inputs.examples, inputs.audit, inputs.prepared, output[0])

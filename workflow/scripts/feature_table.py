from physiohmm.pipeline.jobs import logged
from physiohmm.pipeline.steps.features import feature_table

inputs, output = snakemake.input, snakemake.output
with logged(snakemake.log[0]):
    feature_table(inputs.features, snakemake.wildcards.recording, output.table)

from physiohmm.pipeline.jobs import logged
from physiohmm.pipeline.steps.evaluate import prediction_table

inputs, recording = snakemake.input, snakemake.wildcards.recording
with logged(snakemake.log[0]):
    prediction_table(
        snakemake.params.study, recording, inputs.decoded, inputs.audit, snakemake.output.table
    )

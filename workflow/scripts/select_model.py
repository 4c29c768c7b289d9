from physiohmm.pipeline.jobs import logged
from physiohmm.pipeline.steps.select import select

inputs, output = snakemake.input, snakemake.output
with logged(snakemake.log[0]):
    select(
        snakemake.params.job,
        inputs.examples,
        inputs.audit,
        inputs.prepared,
        inputs.parts,
        output[0],
    )

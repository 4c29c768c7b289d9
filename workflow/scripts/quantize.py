from physiohmm.pipeline.jobs import logged
from physiohmm.pipeline.steps.quantize import quantize

inputs, output, params = snakemake.input, snakemake.output, snakemake.params
with logged(snakemake.log[0]):
    quantize(
        params.settings,
        snakemake.wildcards.model,
        params.fold,
        inputs.examples,
        inputs.audit,
        inputs.stamp,
        output.prepared,
    )

from physiohmm.pipeline.jobs import logged
from physiohmm.pipeline.steps.evaluate import evaluate

inputs, output = snakemake.input, snakemake.output
with logged(snakemake.log[0]):
    evaluate(snakemake.params.job, inputs.decoded, inputs.models, inputs.audit, output.metrics)

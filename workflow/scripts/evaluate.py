from physiohmm.pipeline.jobs import logged
from physiohmm.pipeline.steps.evaluate import evaluate

inputs, params = snakemake.input, snakemake.params
with logged(snakemake.log[0]):
    evaluate(params.study, snakemake.wildcards.model, inputs.decoded, inputs.models, inputs.audit)

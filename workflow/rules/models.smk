rule quantize:
    """Fit a fold's scalers, projection and codebook."""
    input:
        unpack(STUDY.inputs("quantize")),
    output:
        f"{RESULTS}/work/quantize/{{job}}.npz",
    log:
        f"{RESULTS}/logs/quantize/{{job}}.log",
    conda:
        "../environment.yaml"
    resources:
        mem_mb=STUDY.memory("quantize"),
        runtime=STUDY.minutes("quantize"),
    params:
        job=STUDY.job("quantize"),
    script:
        "../scripts/quantize.py"


rule train:
    """Train some of a fold's starts or networks."""
    input:
        unpack(STUDY.inputs("train")),
    output:
        f"{RESULTS}/work/train/{{job}}.npz",
    log:
        f"{RESULTS}/logs/train/{{job}}.log",
    conda:
        "../environment.yaml"
    resources:
        mem_mb=STUDY.memory("train"),
        runtime=STUDY.minutes("train"),
    params:
        job=STUDY.job("train"),
    script:
        "../scripts/train.py"


rule select:
    """Pick a fold's best start, or fit the chain over its networks."""
    input:
        unpack(STUDY.inputs("select")),
    output:
        f"{RESULTS}/work/select/{{job}}.npz",
    log:
        f"{RESULTS}/logs/select/{{job}}.log",
    conda:
        "../environment.yaml"
    resources:
        mem_mb=STUDY.memory("select"),
        runtime=STUDY.minutes("select"),
    params:
        job=STUDY.job("select"),
    script:
        "../scripts/select_model.py"


rule decode:
    """Label recordings with a fold's model."""
    input:
        unpack(STUDY.inputs("decode")),
    output:
        f"{RESULTS}/work/decode/{{job}}.npz",
    log:
        f"{RESULTS}/logs/decode/{{job}}.log",
    conda:
        "../environment.yaml"
    resources:
        mem_mb=STUDY.memory("decode"),
        runtime=STUDY.minutes("decode"),
    params:
        job=STUDY.job("decode"),
    script:
        "../scripts/decode.py"

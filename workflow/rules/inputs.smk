rule fetch:
    """Simulate or download a batch of a data set's recordings."""
    input:
        unpack(STUDY.inputs("fetch")),
    output:
        temp(f"{RESULTS}/work/fetch/{{job}}.done"),
    log:
        f"{RESULTS}/logs/fetch/{{job}}.log",
    priority: 1
    localrule: True  # A cluster's nodes may have no network.
    conda:
        "../environment.yaml"
    resources:
        mem_mb=STUDY.memory("fetch"),
        runtime=STUDY.minutes("fetch"),
    params:
        job=STUDY.job("fetch"),
    script:
        "../scripts/fetch.py"


rule load:
    """Read a batch of recordings or feature tables."""
    input:
        unpack(STUDY.inputs("load")),
    output:
        temp(directory(f"{RESULTS}/work/load/{{job}}")),
    log:
        f"{RESULTS}/logs/load/{{job}}.log",
    priority: 1
    conda:
        "../environment.yaml"
    resources:
        mem_mb=STUDY.memory("load"),
        runtime=STUDY.minutes("load"),
    params:
        job=STUDY.job("load"),
    script:
        "../scripts/load.py"


rule features:
    """Measure a batch's features."""
    input:
        unpack(STUDY.inputs("features")),
    output:
        f"{RESULTS}/work/features/{{job}}.npz",
    log:
        f"{RESULTS}/logs/features/{{job}}.log",
    priority: 2
    conda:
        "../environment.yaml"
    resources:
        mem_mb=STUDY.memory("features"),
        runtime=STUDY.minutes("features"),
    params:
        job=STUDY.job("features"),
    script:
        "../scripts/features.py"


rule annotate:
    """Lay the reference labels beside a batch's features."""
    input:
        unpack(STUDY.inputs("annotate")),
    output:
        f"{RESULTS}/work/annotate/{{job}}.npz",
    log:
        f"{RESULTS}/logs/annotate/{{job}}.log",
    priority: 1
    conda:
        "../environment.yaml"
    resources:
        mem_mb=STUDY.memory("annotate"),
        runtime=STUDY.minutes("annotate"),
    params:
        job=STUDY.job("annotate"),
    script:
        "../scripts/annotate.py"


rule audit:
    """List every unreadable file and every leak, before anything is trained."""
    input:
        unpack(STUDY.inputs("audit")),
    output:
        f"{RESULTS}/work/audit/{{job}}.npz",
    log:
        f"{RESULTS}/logs/audit/{{job}}.log",
    conda:
        "../environment.yaml"
    resources:
        mem_mb=STUDY.memory("audit"),
        runtime=STUDY.minutes("audit"),
    params:
        job=STUDY.job("audit"),
    script:
        "../scripts/audit.py"

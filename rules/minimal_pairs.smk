# From a table of minimal pairs to a model's accuracy on them.


rule read_pairs:
    """Reads the pairs, draws their sample, and leaves out those that the corpus holds."""
    input:
        corpus=artifact("corpus"),
        after=prerequisites,
    output:
        stored("read_pairs"),
    log:
        JOB_LOG,
    priority: GATE
    localrule: SMALL_TEXT
    container:
        image("data")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["pairs.json", "by_frequency.json"],
    shell:
        "{params.python} -m surefoot.steps text.read_pairs {params.job}"
        " --corpus {input.corpus:q} --writes {params.writes:q} > {log:q} 2>&1"


rule score_pairs:
    """Scores XLNet, and the model that it started from, by pseudo-log-likelihood."""
    input:
        pairs=artifact("pairs"),
        model=artifact("model"),
        tokenizer=artifact("tokenizer"),
        start=artifact("start"),
        after=prerequisites,
    output:
        stored("score_pairs"),
    log:
        JOB_LOG,
    container:
        image("xlnet")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["metrics.json", "metrics.csv", "metrics.tex", "predictions.csv"],
    shell:
        "{params.python} -m surefoot.steps text.score_pairs {params.job}"
        " --pairs {input.pairs:q} --model {input.model:q} --tokenizer {input.tokenizer:q}"
        " --start {input.start:q} --writes {params.writes:q} > {log:q} 2>&1"


rule score_pairs_encoder:
    """Scores the encoder, before and after any further pretraining, in the same way."""
    input:
        pairs=artifact("pairs"),
        model=artifact("model"),
        start=artifact("start"),
        after=prerequisites,
    output:
        stored("score_pairs_encoder"),
    log:
        JOB_LOG,
    container:
        image("encoder")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["metrics.json", "metrics.csv", "metrics.tex", "predictions.csv"],
    shell:
        "{params.python} -m surefoot.steps encoder.score_pairs_encoder {params.job}"
        " --pairs {input.pairs:q} --model {input.model:q} --start {input.start:q}"
        " --writes {params.writes:q} > {log:q} 2>&1"

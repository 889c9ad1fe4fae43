# From a released encoder to its scores. The steps' modules are in `surefoot.steps.encoder`.


rule bring_encoder:
    """Checks the released model and its tokenizer, and stores them as later steps read them."""
    input:
        start=artifact("start"),
        after=prerequisites,
    output:
        stored("bring_encoder"),
    log:
        JOB_LOG,
    priority: GATE
    container:
        image("encoder")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["model.safetensors", "config.json", "tokenizer.json"],
    shell:
        "{params.python} -m surefoot.steps encoder.bring_encoder {params.job}"
        " --start {input.start:q} --writes {params.writes:q} > {log:q} 2>&1"


rule tokenize_corpus:
    """Turns the corpus into the encoder's tokens."""
    input:
        corpus=artifact("corpus"),
        start=artifact("start"),
        after=prerequisites,
    output:
        stored("tokenize_corpus"),
    log:
        JOB_LOG,
    priority: GATE
    container:
        image("encoder")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["train.i32", "counts.npy"],
    shell:
        "{params.python} -m surefoot.steps encoder.tokenize_corpus {params.job}"
        " --corpus {input.corpus:q} --start {input.start:q}"
        " --writes {params.writes:q} > {log:q} 2>&1"


rule rehearse_encoder:
    """Runs pretraining, fine-tuning and the scoring for a few steps."""
    input:
        read=all_artifacts,
        after=prerequisites,
    output:
        stored("rehearse_encoder"),
    log:
        JOB_LOG,
    priority: GATE
    container:
        image("encoder")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        steps=rehearsed_steps,
    shell:
        "{params.python} -m surefoot.steps rehearse {params.job}"
        " --steps {params.steps:q} > {log:q} 2>&1"


rule pretrain_encoder:
    """Pretrains the encoder further, by predicting masked tokens."""
    input:
        tokens=artifact("tokens"),
        start=artifact("start"),
        after=prerequisites,
    output:
        stored("pretrain_encoder"),
    log:
        JOB_LOG,
    priority: EARLY
    container:
        image("encoder")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["model.safetensors", "config.json", "history.json"],
    shell:
        "{params.python} -m surefoot.steps encoder.pretrain_encoder {params.job}"
        " --tokens {input.tokens:q} --start {input.start:q}"
        " --writes {params.writes:q} > {log:q} 2>&1"


rule export_encoder:
    """Scores the held-out text before and after, and writes the folder that transformers loads."""
    input:
        model=artifact("model"),
        start=artifact("start"),
        tokens=artifact("tokens"),
        after=prerequisites,
    output:
        stored("export_encoder"),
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
        writes=["metrics.json", "model/model.safetensors"],
    shell:
        "{params.python} -m surefoot.steps encoder.export_encoder {params.job}"
        " --model {input.model:q} --start {input.start:q} --tokens {input.tokens:q}"
        " --writes {params.writes:q} > {log:q} 2>&1"


rule finetune_encoder:
    """Fine-tunes the encoder or the released model, at the rates that `first` has chosen."""
    input:
        model=artifact("model"),
        labelled=artifact("labelled"),
        first=artifact("first"),
        seen=artifact("seen"),
        after=prerequisites,
    output:
        stored("finetune_encoder"),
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
        writes=["model.safetensors", "predictions.json", "probabilities.json"],
    shell:
        "{params.python} -m surefoot.steps encoder.finetune_encoder {params.job}"
        " --model {input.model:q} --labelled {input.labelled:q} --first {input.first:q}"
        " --seen {input.seen:q} --writes {params.writes:q} > {log:q} 2>&1"


# The first repeat of each tries every pair of rates, and keeps the best.
use rule finetune_encoder as choose_rates_encoder with:
    output:
        stored("choose_rates_encoder"),


rule judge_encoder:
    """Scores the fine-tuned encoders against their baselines, and exports the best."""
    input:
        model=artifact("model"),
        labelled=artifact("labelled"),
        runs=artifact("runs"),
        seen=artifact("seen"),
        linear=artifact("linear"),
        after=prerequisites,
    output:
        stored("judge_encoder"),
    log:
        JOB_LOG,
    localrule: True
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
        "{params.python} -m surefoot.steps encoder.judge_encoder {params.job}"
        " --model {input.model:q} --labelled {input.labelled:q} --runs {input.runs:q}"
        " --seen {input.seen:q} --linear {input.linear:q}"
        " --writes {params.writes:q} > {log:q} 2>&1"

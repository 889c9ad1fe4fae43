# The evaluator, and the scores that it gives. The steps' modules are in `surefoot.steps.motion`.


rule word_vectors:
    """Prepares the evaluator's word vectors. The two branches can join here."""
    input:
        dataset=artifact("dataset"),
        xlnet=artifact("xlnet"),
        tokenizer=artifact("tokenizer"),
        after=prerequisites,
    output:
        stored("word_vectors"),
    log:
        JOB_LOG,
    priority: GATE
    localrule: True
    container:
        image("motion")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["our_vab_data.npy", "our_vab_idx.pkl", "our_vab_words.pkl"],
    shell:
        "{params.python} -m surefoot.steps word_vectors {params.job}"
        " --dataset {input.dataset:q} --xlnet {input.xlnet:q} --tokenizer {input.tokenizer:q}"
        " --writes {params.writes:q} > {log:q} 2>&1"


rule train_evaluator:
    """Trains an evaluator of the official architecture."""
    input:
        dataset=artifact("dataset"),
        word_vectors=artifact("word_vectors"),
        after=prerequisites,
    output:
        stored("train_evaluator"),
    log:
        JOB_LOG,
    priority: EARLY
    container:
        image("motion")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["finest.tar", "mean.npy", "std.npy", "our_vab_*"],
    shell:
        "{params.python} -m surefoot.steps motion.evaluator {params.job}"
        " --dataset {input.dataset:q} --word-vectors {input.word_vectors:q}"
        " --writes {params.writes:q} > {log:q} 2>&1"


rule encode_captions:
    """Computes the token states of all captions with the evaluator's frozen text encoder."""
    input:
        dataset=artifact("dataset"),
        encoder=artifact("encoder"),
        splices=artifact("splices"),
        after=prerequisites,
    output:
        stored("encode_captions"),
    log:
        JOB_LOG,
    container:
        image("motion")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["token_states.f16", "token_states.json", "text_encoder/*"],
    shell:
        "{params.python} -m surefoot.steps motion.encode_captions {params.job}"
        " --dataset {input.dataset:q} --encoder {input.encoder:q} --splices {input.splices:q}"
        " --writes {params.writes:q} > {log:q} 2>&1"


# The model has another text encoder, and also reads paraphrases and the spliced clips' captions.
use rule encode_captions as encode_model_captions with:
    output:
        stored("encode_model_captions"),


rule train_contrastive_evaluator:
    """Trains an evaluator on those states."""
    input:
        dataset=artifact("dataset"),
        captions=artifact("captions"),
        after=prerequisites,
    output:
        stored("train_contrastive_evaluator"),
    log:
        JOB_LOG,
    priority: EARLY
    container:
        image("motion")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["model.safetensors", "Mean.npy", "Std.npy", "text_encoder/*"],
    shell:
        "{params.python} -m surefoot.steps motion.contrastive_evaluator {params.job}"
        " --dataset {input.dataset:q} --captions {input.captions:q} --writes {params.writes:q}"
        " > {log:q} 2>&1"


rule bring_evaluator:
    """Checks the evaluator in motion.evaluator.path, and copies it in the layout that it has."""
    input:
        after=prerequisites,
    output:
        stored("bring_evaluator"),
    log:
        JOB_LOG,
    priority: GATE
    localrule: True
    container:
        image("motion")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["[Mm]ean.npy", "[Ss]td.npy"],
    shell:
        "{params.python} -m surefoot.steps motion.bring_evaluator {params.job}"
        " --writes {params.writes:q} > {log:q} 2>&1"


rule verify_evaluator:
    """Embeds real texts and motions with the evaluator, and keeps their scores in its manifest."""
    input:
        dataset=artifact("dataset"),
        evaluator=artifact("evaluator"),
        after=prerequisites,
    output:
        stored("verify_evaluator"),
    log:
        JOB_LOG,
    priority: GATE
    localrule: FEW_CAPTURES
    container:
        image("motion")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
    shell:
        "{params.python} -m surefoot.steps motion.verify_evaluator {params.job}"
        " --dataset {input.dataset:q} --evaluator {input.evaluator:q} > {log:q} 2>&1"


rule evaluate:
    """Scores the VAE and each stage on the test split."""
    input:
        stages=artifact("stages"),
        vae=artifact("vae"),
        dataset=artifact("dataset"),
        evaluator=artifact("evaluator"),
        clips=artifact("clips"),
        brought=artifact("brought"),
        captions=artifact("captions"),
        evaluator_captions=artifact("evaluator_captions"),
        bertscore=artifact("bertscore"),
        after=prerequisites,
    output:
        stored("evaluate"),
    log:
        JOB_LOG,
    container:
        image("motion")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["metrics.json", "metrics.csv", "metrics.tex", "examples.json"],
    shell:
        "{params.python} -m surefoot.steps motion.evaluate {params.job}"
        " --stages {input.stages:q} --vae {input.vae:q} --dataset {input.dataset:q}"
        " --evaluator {input.evaluator:q} --clips {input.clips:q} --brought {input.brought:q}"
        " --captions {input.captions:q} --evaluator-captions {input.evaluator_captions:q}"
        " --bertscore {input.bertscore:q} --writes {params.writes:q} > {log:q} 2>&1"

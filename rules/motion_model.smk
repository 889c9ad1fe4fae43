# The VAE, the text model and the stages. The steps' modules are in `surefoot.steps.motion`.


rule rehearse_motion:
    """Runs each trainer and the scoring for a few steps, each handing over to the next."""
    input:
        read=all_artifacts,
        after=prerequisites,
    output:
        stored("rehearse_motion"),
    log:
        JOB_LOG,
    priority: GATE
    container:
        image("motion")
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


rule train_vae:
    """Trains the VAE."""
    input:
        dataset=artifact("dataset"),
        after=prerequisites,
    output:
        stored("train_vae"),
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
        writes=["model.safetensors", "config.json", "Mean.npy", "Std.npy"],
    shell:
        "{params.python} -m surefoot.steps motion.vae {params.job}"
        " --dataset {input.dataset:q} --writes {params.writes:q} > {log:q} 2>&1"


rule bring_vae:
    """Takes the VAE out of the checkpoint in motion.vae.path or motion.model.path."""
    input:
        dataset=artifact("dataset"),
        after=prerequisites,
    output:
        stored("bring_vae"),
    log:
        JOB_LOG,
    priority: GATE
    container:
        image("motion")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["model.safetensors", "config.json", "Mean.npy", "Std.npy"],
    shell:
        "{params.python} -m surefoot.steps motion.bring_vae {params.job}"
        " --dataset {input.dataset:q} --writes {params.writes:q} > {log:q} 2>&1"


rule latents:
    """Encodes the training clips with the VAE."""
    input:
        dataset=artifact("dataset"),
        vae=artifact("vae"),
        after=prerequisites,
    output:
        stored("latents"),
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
        writes=["distributions.npy", "bounds.npy", "frame_counts.npy"],
    shell:
        "{params.python} -m surefoot.steps motion.latents {params.job}"
        " --dataset {input.dataset:q} --vae {input.vae:q} --writes {params.writes:q}"
        " > {log:q} 2>&1"


rule splice_clips:
    """Draws new clips from parts of the training clips, and describes them from their joints."""
    input:
        dataset=artifact("dataset"),
        after=prerequisites,
    output:
        stored("splice_clips"),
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
        writes=["splices.json"],
    shell:
        "{params.python} -m surefoot.steps motion.splice_clips {params.job}"
        " --dataset {input.dataset:q} --writes {params.writes:q} > {log:q} 2>&1"


rule encode_splices:
    """Builds those clips, and encodes them too."""
    input:
        dataset=artifact("dataset"),
        vae=artifact("vae"),
        splices=artifact("splices"),
        after=prerequisites,
    output:
        stored("encode_splices"),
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
        writes=["spliced_distributions.npy", "spliced_captions.json"],
    shell:
        "{params.python} -m surefoot.steps motion.encode_splices {params.job}"
        " --dataset {input.dataset:q} --vae {input.vae:q} --splices {input.splices:q}"
        " --writes {params.writes:q} > {log:q} 2>&1"


rule caption_corpus:
    """Collects the captions and the tasks' wording."""
    input:
        dataset=artifact("dataset"),
        after=prerequisites,
    output:
        stored("caption_corpus"),
    log:
        JOB_LOG,
    priority: GATE
    localrule: True
    container:
        image("data")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["train-*.txt"],
    shell:
        "{params.python} -m surefoot.steps motion.caption_corpus {params.job}"
        " --dataset {input.dataset:q} --writes {params.writes:q} > {log:q} 2>&1"


rule caption_tokenizer:
    """Trains the text model's tokenizer on them."""
    input:
        corpus=artifact("corpus"),
        after=prerequisites,
    output:
        stored("caption_tokenizer"),
    log:
        JOB_LOG,
    priority: GATE
    localrule: True
    container:
        image("data")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["spiece.model"],
    shell:
        "{params.python} -m surefoot.steps text.tokenizer {params.job}"
        " --corpus {input.corpus:q} --writes {params.writes:q} > {log:q} 2>&1"


rule train_text_model:
    """Trains a GPT-2 on the captions: a new one with that tokenizer, or a brought one."""
    input:
        dataset=artifact("dataset"),
        start=artifact("start"),
        after=prerequisites,
    output:
        stored("train_text_model"),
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
        writes=["model.safetensors", "config.json", "tokenizer.json"],
    shell:
        "{params.python} -m surefoot.steps motion.text_model {params.job}"
        " --dataset {input.dataset:q} --start {input.start:q} --writes {params.writes:q}"
        " > {log:q} 2>&1"


rule bring_model:
    """Makes the model in motion.model.path what stage 1 starts from."""
    input:
        vae=artifact("vae"),
        gpt2=artifact("gpt2"),
        after=prerequisites,
    output:
        stored("bring_model"),
    log:
        JOB_LOG,
    priority: GATE
    container:
        image("motion")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["model.safetensors", "config.json", "vae.safetensors", "tokenizer.json"],
    shell:
        "{params.python} -m surefoot.steps motion.bring_model {params.job}"
        " --vae {input.vae:q} --gpt2 {input.gpt2:q} --writes {params.writes:q} > {log:q} 2>&1"


rule stage1:
    """Teaches the motion branch to generate from text. Each later stage starts from the last."""
    input:
        start=artifact("start"),
        dataset=artifact("dataset"),
        vae=artifact("vae"),
        latents=artifact("latents"),
        evaluator=artifact("evaluator"),
        check=artifact("check"),
        captions=artifact("captions"),
        evaluator_captions=artifact("evaluator_captions"),
        spliced=artifact("spliced"),
        after=prerequisites,
    output:
        stored("stage1"),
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
        writes=["model.safetensors", "config.json", "vae.safetensors", "tokenizer.json"],
    shell:
        "{params.python} -m surefoot.steps motion.stage {params.job}"
        " --start {input.start:q} --dataset {input.dataset:q} --vae {input.vae:q}"
        " --latents {input.latents:q} --evaluator {input.evaluator:q} --check {input.check:q}"
        " --captions {input.captions:q} --evaluator-captions {input.evaluator_captions:q}"
        " --spliced {input.spliced:q} --writes {params.writes:q} > {log:q} 2>&1"


# This stage adds captioning and prediction.
use rule stage1 as stage2_align with:
    output:
        stored("stage2_align"),


# This one adds instructions.
use rule stage1 as stage2_instruct with:
    output:
        stored("stage2_instruct"),


# This one trains both branches together.
use rule stage1 as stage3 with:
    output:
        stored("stage3"),

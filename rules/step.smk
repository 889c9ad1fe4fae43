# The rule that every step's rule is made from.
#
# A step's module declares its settings and inputs, and so its key. A rule serves all keys
# of its step, for any variant and seed, and looks its job up by that wildcard.


rule step:
    input:
        unpack(this_run.inputs),
    output:
        stored("step"),
    log:
        JOB_LOGS / "{key}.log",
    container:
        lambda wildcards: this_run.job(wildcards).runtime.container()
    threads: lambda wildcards: this_run.job(wildcards).runtime.threads()
    resources:
        **{name: resource(name) for name in RESOURCES},
    params:
        command=this_run.command,
        follows=this_run.follows,
    shell:
        "{params.command} > {log:q} 2>&1"

# The report on all branches of a run.

from surefoot.artifacts.files import digest_of

LAST = plan.runtimes[plan.branches[-1]]
shown = digest_of(study.model_dump(mode="json", include={"seed", "xlnet", "motion"}))


rule write_report:
    input:
        after=[LAST.ready, *REPORTED.values()],
    output:
        artifact=plan.folder / "report.html",
    log:
        log_of("report"),
    localrule: True
    container:
        LAST.container
    params:
        **LAST.step("report", recipe(2, settings=shown), results=plan.folder),
    shell:
        "{params.command} 2>&1 | tee {log:q}"

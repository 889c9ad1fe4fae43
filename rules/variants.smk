# The runs of a study with variants or seeds, and the page that compares them.
#
# Each run's rules are defined twice. The first set is only read, to learn what each output is made
# from. That decides where the second set puts it, so equal outputs get one place and one job.

import re


def define_rules(plan, prefix):
    global module_name  # `use rule` looks a module's name up among the globals.
    module_name, before = prefix, len(workflow.rules)

    module:
        name: module_name
        snakefile:
            "variant.smk"
        config:
            {"plan": plan}

    use rule * from module_name as module_name*

    return lineage_of(plan, before)


for number, run in enumerate(origin.runs, 1):
    unplaced = define_rules(Plan(origin, run), f"_unplaced{number}_")
    placed = Plan(origin, run, unplaced.places(this_run.lineages[0]))
    readable = re.sub("[^A-Za-z0-9]", "_", run)
    this_run.lineages.append(define_rules(placed, f"run{number}_{readable}_"))

for alike in same_rules(this_run.lineages).values():
    workflow.ruleorder(*(making.rule for making in alike))

# An input written as `rules.x.output` insists on that rule, whatever the order.
for defined in list(workflow.rules)[rules_before:]:
    defined.dependencies.clear()

LAST = plan.runtimes[plan.branches[-1]]


rule compare_runs:
    input:
        reports=[lineage.plan.folder / "report.html" for lineage in this_run.asked_for],
        after=LAST.ready,
    output:
        artifact=plan.results / "report.html",
    log:
        plan.log("compare"),
    localrule: True
    container:
        LAST.container
    params:
        **LAST.step("compare", recipe(1, runs=list(origin.runs))),
    shell:
        "{params.command} 2>&1 | tee {log:q}"

# One run of a study with variants or seeds, as a module.

plan = config["plan"]


include: "study.smk"

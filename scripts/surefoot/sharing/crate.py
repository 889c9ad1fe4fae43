"""Describes a pack as a Workflow Run RO-Crate, from its manifests."""

import os
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from rocrate.model import ContextEntity
from rocrate.rocrate import ROCrate

from surefoot.artifacts import MANIFEST
from surefoot.artifacts.manifest import Manifest
from surefoot.sharing.archive import CODE, CONFIG, RESULTS
from surefoot.wording.credits import Credit

METADATA = "ro-crate-metadata.json"
PROFILES = {
    "https://w3id.org/ro/wfrun/process/0.5": "Process Run Crate",
    "https://w3id.org/ro/wfrun/workflow/0.5": "Workflow Run Crate",
    "https://w3id.org/workflowhub/workflow-ro-crate/1.0": "Workflow RO-Crate",
}
ZIP_EPOCH = 315532800
"""The start of 1980. A crate must have a date, and the true one would make each pack another."""
TERMS = "The code is under the MIT licence. The data, and the models made from it, have the data's."


def crate_of(
    checksums: Mapping[str, str],
    manifests: Mapping[str, Manifest],
    record: Mapping[str, Any],
    credited: list[Credit],
    version: str,
) -> dict[str, Any]:
    """`checksums` are those of the pack's files, and `manifests` go by their folders in it."""
    crate = ROCrate(version="1.1")
    crate.metadata.extra_terms["sha256"] = "https://w3id.org/ro/terms/workflow-run#sha256"

    def entity(identifier: str, kind: str, /, **properties: Any) -> Any:
        stated = {name: each for name, each in properties.items() if each}
        return crate.add(ContextEntity(crate, identifier, {"@type": kind} | stated))

    def file(name: str) -> Any:
        return crate.add_file(None, name, properties={"name": name, "sha256": checksums[name]})

    seconds = int(os.environ.get("SOURCE_DATE_EPOCH", ZIP_EPOCH))
    crate.datePublished = datetime.fromtimestamp(seconds, UTC)
    crate.name = "A surefoot study"
    crate.description = "Its config, code, manifests, models, scores and report."
    crate.license = entity("#terms", "CreativeWork", name="Terms", description=TERMS)
    crate.root_dataset["conformsTo"] = [
        entity(address, "CreativeWork", name=name, version=address.rpartition("/")[2])
        for address, name in PROFILES.items()
    ]
    snakefile = f"{CODE}/{record['code'][:12]}/Snakefile"
    about = {"name": "surefoot", "version": version, "sha256": checksums[snakefile]}
    workflow = crate.add_workflow(None, snakefile, properties=about, main=True, lang="snakemake")
    parameter = entity("#config", "FormalParameter", name="configfile", additionalType="File")
    workflow["input"], config = [parameter], file(CONFIG)
    config["exampleOfWork"] = parameter

    sources = {}
    for credit in credited:
        licence = credit.licence and entity(
            f"#licence-{quote(credit.licence)}", "CreativeWork", name=credit.licence
        )
        citation = credit.citation and entity(
            f"#citation-{credit.section}", "CreativeWork", name=credit.citation
        )
        sources[credit.section] = entity(
            f"#{credit.section}",
            "CreativeWork",
            name=credit.section,
            license=licence,
            citation=citation,
        )
    data = {
        each["key"]: entity(
            f"#files-{each['key']}",
            "Collection",
            name=each["setting"],
            identifier=each["key"],
            description=f"{len(each['checksums'])} file(s), by their SHA-256 in study.json",
        )
        for each in record["files"]
    }

    folders = {
        folder: crate.add_dataset(None, folder, properties={"name": made.provenance.name})
        for folder, made in manifests.items()
        if made.provenance
    }
    actions = []
    for folder, result in folders.items():
        made = manifests[folder]
        assert made.provenance
        own = (f"{folder}/{name}" for name in (MANIFEST, *made.files) if "/" not in name)
        result["hasPart"] = list(map(file, own))
        read = [folders[f"{RESULTS}/store/{address}"] for address in made.input_digests or ()]
        rule = made.provenance.rule
        actions.append(
            entity(
                f"#{rule}-{folder.rpartition('/')[2]}",
                "CreateAction",
                name=made.provenance.name,
                description=f"Run by surefoot {made.revision}, in {made.image or 'no container'}",
                instrument=entity(f"#{rule}", "SoftwareApplication", name=rule, version=version),
                object=read + [data[key] for key in made.provenance.files.values()],
                result=result,
            )
        )
    shown = [file(name) for name in checksums if name.startswith(RESULTS) and "/store/" not in name]
    run = entity(
        "#run",
        "CreateAction",
        name="The study",
        instrument=workflow,
        object=[config, *data.values(), *sources.values()],
        result=shown,
    )
    file("README.md")["about"] = crate.root_dataset
    crate.root_dataset["mentions"] = [run, *actions]
    return dict(crate.metadata.generate())

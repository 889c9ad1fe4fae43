"""The hub XLNets that a study starts from. The plan needs their shapes before any download."""

from dataclasses import dataclass, field
from pathlib import Path

from surefoot.config.inputs.starting_model import StartingModel
from surefoot.config.sections.study import Study
from surefoot.store.store import Store

RECORD = "starting_models"


@dataclass
class StartingModels:
    """Asks the hub about each model once. After that, the study's store has the answer."""

    found: dict[str, StartingModel | None] = field(default_factory=dict)
    commits: dict[str, str] = field(default_factory=dict)
    """The commit of each `model@revision` that the hub was asked about."""

    def __call__(self, study: Study) -> StartingModel | None:
        if not (study.xlnet and (hub := study.xlnet.model.hub)):
            return None
        revision = study.xlnet.model.revision
        if (name := f"{hub}@{revision}") not in self.found:
            store = Store(Path(study.results))
            if stored := (store.read(RECORD) or {}).get(name):
                self.found[name] = StartingModel(**stored)
            else:
                self.found[name] = self._ask(hub, revision, store.commits.get(name, ""))
        return self.found[name]

    def _ask(self, hub: str, revision: str, pinned: str) -> StartingModel | None:
        from surefoot.store.hub import HubError, described  # The hub's library is slow to import.

        is_pinned = pinned and not pinned.startswith("content-")
        try:
            config = described(hub, pinned if is_pinned else revision)
        except HubError as error:
            if error.is_offline or pinned:  # A dry run still works, and a download says why.
                return None
            raise
        if not pinned:
            self.commits[f"{hub}@{revision}"] = config.parent.name
        return StartingModel.of(config)

    def keep_in(self, store: Store) -> None:
        if known := {name: each.model_dump() for name, each in self.found.items() if each}:
            store.pin(self.commits | store.commits)
            store.write(RECORD, (store.read(RECORD) or {}) | known)

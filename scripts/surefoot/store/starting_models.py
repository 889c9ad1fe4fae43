"""The hub models that a study starts from. The plan needs their shapes before any download."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from surefoot.config.inputs.encoder_model import EncoderShape
from surefoot.config.inputs.starting_model import StartingModel
from surefoot.config.sections.study import Study
from surefoot.store.store import Store

RECORD = "starting_models"


@dataclass
class StartingModels:
    """Asks the hub about each model once. After that, the study's store has the answer."""

    found: dict[str, Any] = field(default_factory=dict)
    """The description of each model, if there is one. An encoder's name starts with `encoder `."""
    commits: dict[str, str] = field(default_factory=dict)
    """The commit of each `model@revision` that the hub was asked about."""

    def __call__(self, study: Study) -> StartingModel | None:
        model = study.xlnet and study.xlnet.model
        return (
            self._described(StartingModel, "", model.hub, model.revision, study)
            if model and model.hub
            else None
        )

    def encoder(self, study: Study) -> EncoderShape | None:
        model = study.encoder and study.encoder.model
        return (
            self._described(EncoderShape, "encoder ", model.hub, model.revision, study)
            if model and model.hub
            else None
        )

    def _described[T: (StartingModel, EncoderShape)](
        self, kind: type[T], start: str, hub: str, revision: str, study: Study
    ) -> T | None:
        if (name := f"{start}{hub}@{revision}") not in self.found:
            store = Store(Path(study.results))
            if stored := (store.read(RECORD) or {}).get(name):
                self.found[name] = kind(**stored)
            else:
                config = self._config(hub, revision, store.commits.get(f"{hub}@{revision}", ""))
                self.found[name] = config and kind.of(config)
        described: T | None = self.found[name]
        return described

    def _config(self, hub: str, revision: str, pinned: str) -> Path | None:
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
        return config

    def keep_in(self, store: Store) -> None:
        if known := {name: each.model_dump() for name, each in self.found.items() if each}:
            store.pin(self.commits | store.commits)
            store.write(RECORD, (store.read(RECORD) or {}) | known)

"""Traces a step's new key to the settings and files that changed it."""

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

from surefoot.artifacts import MANIFEST
from surefoot.artifacts.manifest import Provenance
from surefoot.graph.settings import counted
from surefoot.graph.users_files import Files
from surefoot.store.store import FILES, Store

MOST_FILES_NAMED = 3


def changed_settings(old: Mapping[str, object], new: Mapping[str, object]) -> Iterator[str]:
    was, now = counted(old), counted(new)
    for key in dict.fromkeys([*now, *was]):
        if was.get(key) != now.get(key):
            before, after = (json.dumps(each.get(key), ensure_ascii=False) for each in (old, new))
            yield f"{key} was {before}, and is {after}"


class Changes:
    def __init__(
        self, store: Store, present: Iterable[Provenance], files: Iterable[Files] = ()
    ) -> None:
        """`present` are the steps of all runs, and `files` what they read."""
        self.store, self.present = store, {each.address: each for each in present}
        self.files = {each.key: each for each in files}
        self._stored, self._between = cache(self._stored_by), cache(self._differences)

    def _stored_by(self, rule: str) -> dict[str, Provenance]:
        """Returns the provenances of a rule's stored artifacts by address, the newest first."""
        found = self.store.artifacts(rule)
        newest = sorted(found, key=lambda each: -(each.folder / MANIFEST).stat().st_mtime)
        made = filter(None, (each.manifest.provenance for each in newest))
        return {each.address: each for each in made}

    def _checksums(self, key: str) -> dict[str, str]:
        if key in self.files:
            return {str(path): each for path, each in self.files[key].checksums.items()}
        return dict((self.store.read(f"{FILES}/{key}") or {}).get("checksums", {}))

    def _changed_files(self, setting: str, old_key: str, new_key: str) -> list[str]:
        old, new = self._checksums(old_key), self._checksums(new_key)
        before, after = ({(Path(p).name, each) for p, each in side.items()} for side in (old, new))
        found = [
            f"{path} has changed" if path in old else f"{path} is new"
            for path, each in new.items()
            if (Path(path).name, each) not in before
        ] + [
            f"{path} is gone"
            for path, each in old.items()
            if path not in new and (Path(path).name, each) not in after
        ]
        if len(found) > MOST_FILES_NAMED:
            more = f"{len(found) - MOST_FILES_NAMED} more files of {setting} differ"
            return [*found[:MOST_FILES_NAMED], more]
        return found or [f"the files of {setting} are in another order"]

    def _differences(self, old_address: str, new_address: str) -> list[str]:
        new, old = self.present[new_address], self._stored(old_address.split("/")[0])
        if (earlier := old.get(old_address)) is None or earlier.rule != new.rule:
            return [f"{new.name} is made in another way"]
        found = list(changed_settings(earlier.settings, new.settings))
        for setting in dict.fromkeys([*new.files, *earlier.files]):
            if (keys := (earlier.files.get(setting, ""), new.files.get(setting, "")))[0] != keys[1]:
                found += self._changed_files(setting, *keys)
        for role, address in new.inputs.items():
            if earlier.inputs.get(role, address) != address:
                found += self._between(earlier.inputs[role], address)
        if not found and earlier.inputs.keys() != new.inputs.keys():
            found.append(f"{new.name} has other inputs")
        return list(dict.fromkeys(found)) or [f"this surefoot computes {new.name} differently"]

    def of(self, step: Provenance) -> list[str]:
        """Lists what differs from the step's nearest earlier result, if it has one."""
        earlier = (
            address
            for address, each in self._stored(step.rule).items()
            if each.name == step.name and address not in self.present
        )
        return min((self._between(each, step.address) for each in earlier), key=len, default=[])

    def since(self, earlier: Provenance) -> list[str]:
        """Lists what differs between an earlier result and the nearest present step of its name."""
        alike = (each for each in self.present.values() if each.name == earlier.name)
        return min(
            (self._between(earlier.address, each.address) for each in alike), key=len, default=[]
        )

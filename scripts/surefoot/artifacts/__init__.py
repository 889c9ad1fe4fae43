"""What steps hand to each other: whole folders, each described by its manifest."""

from surefoot.artifacts.job import Job, Machine
from surefoot.artifacts.manifest import MANIFEST, Artifact, folder_of

__all__ = ["MANIFEST", "Artifact", "Job", "Machine", "folder_of"]

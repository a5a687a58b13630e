"""A file that joins labelled sets whose labels differ."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from trundle.errors import InputError
from trundle.files.documents import Document, load_document
from trundle.models.labelled import IGNORED, LabelledImages


class SetEntry(Document):
    images: Path
    labels: Path
    ids: tuple[str | tuple[str, ...], ...] = Field((), max_length=IGNORED)
    """For each id, its class, or a list of those that it may be."""
    weight: float = Field(1.0, gt=0, le=100)
    """How often each picture is shown in an epoch."""
    left_out: float = Field(0.0, ge=0, le=1)
    """The share, at the end by name, that is scored and never trained on."""

    def meanings(self) -> list[tuple[str, ...]]:
        return [(names,) if isinstance(names, str) else names for names in self.ids]


class SetsFile(Document):
    classes: tuple[str, ...] = Field(min_length=2, max_length=IGNORED)
    root: Path = Path()
    sets: tuple[SetEntry, ...] = Field(min_length=1)


@dataclass(frozen=True)
class Sets:
    classes: tuple[str, ...]
    training: list[LabelledImages]
    left_out: list[LabelledImages]


def is_sets_file(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def load_sets(path: Path) -> Sets:
    file = load_document(path, SetsFile, "file of labelled sets")
    if len(set(file.classes)) < len(file.classes):
        raise InputError(f"{path} names a class twice.")
    root, training, left_out = path.parent / file.root.expanduser(), [], []
    for entry in file.sets:
        whole = LabelledImages(root / entry.images, root / entry.labels, file.classes, entry.meanings(), entry.weight)
        kept = round(len(whole) * (1 - entry.left_out))
        training.append(whole.part(slice(kept)))
        left_out.append(whole.part(slice(kept, None)))
    return Sets(file.classes, [*filter(len, training)], [*filter(len, left_out)])

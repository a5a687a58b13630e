"""Real inputs for a network, from pictures or from arrays."""

from collections.abc import Iterator
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from trundle.arrays import Tensor
from trundle.errors import InputError
from trundle.files.images import images_by_stem, read_rgb
from trundle.inference.model import Model
from trundle.models.sets import is_sets_file, load_sets
from trundle.perception.segmentation import framing_of


def samples_for(model: Model, source: Path, most: int) -> Iterator[dict[str, Tensor]]:
    """Evenly spread over the source."""
    if source.suffix.lower() == ".npz":
        stacks = _read_stacks(model, source)
        for index in _spread(min(map(len, stacks.values())), most):
            yield {name: stack[index] for name, stack in stacks.items()}
        return
    sets, framing = load_sets(source).training if is_sets_file(source) else None, framing_of(model)
    paths = [path for each in sets for path in each.pictures()] if sets else list(images_by_stem(source).values())
    for index in _spread(len(paths), most):
        yield dict.fromkeys(model.inputs, framing.tensor(read_rgb(paths[index])))


def _read_stacks(model: Model, path: Path) -> dict[str, Tensor]:
    stacks = {}
    try:
        with np.load(path) as file:
            for name, spec in model.inputs.items():
                stack = file[name]
                if stack.shape[1:] not in (spec.shape, spec.shape[1:]) or not stack.size:
                    raise ValueError(f"'{name}' is {list(stack.shape)}")
                stacks[name] = stack.astype(spec.dtype).reshape(-1, *spec.shape)
    except (KeyError, ValueError, TypeError, EOFError, BadZipFile) as error:
        wanted = ", ".join(f"{name} [N, {str(list(spec.shape))[1:]}" for name, spec in model.inputs.items())
        raise InputError(f"Cannot use {path}: {error}. Save it with numpy.savez, holding {wanted}.") from None
    return stacks


def _spread(count: int, most: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()

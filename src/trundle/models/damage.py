"""What quantizing costs any model: its error against float, and the layers that cause most of it."""

from collections.abc import Mapping, Sequence
from contextlib import closing

import numpy as np

from trundle.arrays import Tensor
from trundle.files.progress import Progress, quiet
from trundle.inference.dispatch import open_session
from trundle.inference.model import Model
from trundle.inference.session import run_once
from trundle.models.quantize import layer_names, with_quantizers


class Damage:
    def __init__(self, model: Model, samples: Sequence[Mapping[str, Tensor]]) -> None:
        self._model, self._samples = model, samples
        self._sizes: list[dict[str, int]] = []
        self._wanted = self._outputs(model, None)

    def of(self, changed: Model, count: int | None = None) -> dict[str, float]:
        """By output: the RMS error as a share of the values' spread, or the share of ids that changed."""
        errors = {}
        for name, found in self._outputs(changed, count).items():
            wanted = self._wanted[name][: len(found)]
            if not wanted.size:
                errors[name] = 0.0
            elif wanted.dtype.kind == "f":
                errors[name] = float(
                    np.sqrt(np.mean((found - wanted) ** 2, dtype=float)) / (wanted.std(dtype=float) or 1.0)
                )
            else:
                errors[name] = float(np.mean(found != wanted))
        return errors

    def by_layer(self, ranges: Mapping[str, float], progress: Progress = quiet) -> dict[str, float]:
        """The worst output's error with that layer alone in INT8, the greatest first."""
        names = layer_names(self._model)
        errors = {
            name: max(self.of(with_quantizers(self._model, ranges, {*names} - {name}), 2).values())
            for name in progress(names, "Trying each layer", len(names))
        }
        return dict(sorted(errors.items(), key=lambda each: -each[1]))

    def _outputs(self, model: Model, count: int | None) -> dict[str, Tensor]:
        """Flat and of the float model's sizes, since a detector's depend on what it finds."""
        with closing(open_session(model, "cpu")) as session:
            runs = [
                {name: each.ravel().copy() for name, each in run_once(session, one).items()}
                for one in self._samples[:count]
            ]
        self._sizes = self._sizes or [{name: each.size for name, each in run.items()} for run in runs]
        return {
            name: np.concatenate(
                [np.resize(run[name], sizes[name]) for run, sizes in zip(runs, self._sizes, strict=False)]
            )
            for name in runs[0]
        }

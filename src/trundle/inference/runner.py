"""The one way that the stack runs a network: submit without blocking, then poll or wait."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Generic, TypeVar

import numpy as np

from trundle.arrays import Tensor
from trundle.errors import BadModel, InputError, JobFailed, StaleResult
from trundle.inference.dispatch import Choice, place
from trundle.inference.model import Model
from trundle.inference.session import latencies_ms
from trundle.inference.stages import Stage, stages_within

Tag = TypeVar("Tag")
_nvtx_range: Callable[[str], AbstractContextManager[Any]] = (
    import_module("nvtx").annotate if find_spec("nvtx") else nullcontext
)


class Result(Mapping[str, Tensor], Generic[Tag]):
    """A network's outputs by name, read-only, and borrowed until the runner's next frame or result."""

    def __init__(self, tag: Tag, arrays: dict[str, Tensor]) -> None:
        self.tag = tag
        self._arrays: dict[str, Tensor] | None = arrays

    def __getitem__(self, name: str) -> Tensor:
        view = self._lent()[name].view()
        view.flags.writeable = False
        return view

    def __iter__(self) -> Iterator[str]:
        return iter(self._lent())

    def __len__(self) -> int:
        return len(self._lent())

    def owned(self) -> "Result[Tag]":
        """A copy that lasts."""
        return Result(self.tag, {name: array.copy() for name, array in self._lent().items()})

    def expire(self) -> None:
        self._arrays = None

    def _lent(self) -> dict[str, Tensor]:
        if self._arrays is None:
            raise StaleResult("This result was borrowed, and its runner has moved on. Keep `result.owned()` instead.")
        return self._arrays


class Runner(Generic[Tag]):
    """Runs in a thread of its own. All buffers are made once; at most one frame waits, and it is the newest.

    With a budget, the network is cut into stages that each fit it, and one stage runs for each `next_cycle`.
    """

    def __init__(self, model: Model, device: Choice = "auto", budget_ms: float | None = None) -> None:
        self.model, self.placement = model, place(model, device)
        whole = self.placement.session
        self.output_shapes = {output.name: whole.outputs[output.name].shape for output in model.proto.graph.output}
        self._waiting, self._running = ({n: np.zeros(s.shape, s.dtype) for n, s in model.inputs.items()} for _ in "ab")
        self._ready, self._lent = (
            {name: np.empty_like(whole.outputs[name]) for name in self.output_shapes} for _ in "ab"
        )
        self._stages = [Stage(whole)]
        if budget_ms is not None and (whole_ms := latencies_ms(whole)[0]) > budget_ms:
            whole.close()
            self._stages = stages_within(model, self.placement.device, whole_ms, budget_ms)
        self.dropped = 0
        """Frames that were replaced before they ran, and results that were replaced before they were taken."""
        self._changed = threading.Condition()
        self._waiting_tag: list[Tag] = []
        self._ready_tag: list[Tag] = []
        self._borrowed: Result[Tag] | None = None
        self._error: Exception | None = None
        self._busy = self._closed = self._hurried = False
        self._may_run = True
        self._thread = threading.Thread(target=self._work, name=f"model {model.name}", daemon=True)
        self._thread.start()

    @property
    def cycles_per_frame(self) -> int:
        return len(self._stages)

    def __enter__(self) -> "Runner[Tag]":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def submit(self, inputs: Mapping[str, Tensor], tag: Tag) -> None:
        """Copies the inputs and returns. The tag comes back with their result."""
        if inputs.keys() != self.model.inputs.keys():
            raise BadModel(f"{self.model.name} takes the inputs {sorted(self.model.inputs)}, not {sorted(inputs)}.")
        for name, spec in self.model.inputs.items():
            if inputs[name].shape != spec.shape or inputs[name].dtype.kind != spec.dtype.kind:
                raise BadModel(
                    f"The input '{name}' of {self.model.name} should be {spec.dtype} {list(spec.shape)}, "
                    f"not {inputs[name].dtype} {list(inputs[name].shape)}."
                )
        with self._changed:
            self._check()
            self._take_back()
            for name, buffer in self._waiting.items():
                np.copyto(buffer, inputs[name])
            self.dropped += len(self._waiting_tag)
            self._waiting_tag = [tag]
            self._changed.notify_all()

    def next_cycle(self) -> None:
        with self._changed:
            self._may_run = True
            self._changed.notify_all()

    def poll(self) -> Result[Tag] | None:
        """The newest result that has not been taken yet."""
        with self._changed:
            self._check()
            if not self._ready_tag:
                return None
            self._take_back()
            self._ready, self._lent = self._lent, self._ready
            self._borrowed = Result(self._ready_tag.pop(), self._lent)
            return self._borrowed

    def wait(self, timeout_s: float | None = None) -> Result[Tag]:
        """The result of the last frame submitted. A spread network runs to its end."""
        with self._changed:
            self._hurried = True
            self._changed.notify_all()
            finished = self._changed.wait_for(lambda: self._closed or not (self._busy or self._waiting_tag), timeout_s)
            self._hurried = False
            if not finished:
                raise JobFailed(f"{self.model.name} gave no result within {timeout_s} s.")
            if (result := self.poll()) is None:
                raise InputError(f"No frame has been submitted to {self.model.name} since its last result.")
            return result

    def run(self, inputs: Mapping[str, Tensor], tag: Tag) -> Result[Tag]:
        self.submit(inputs, tag)
        return self.wait()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._take_back()
            self._changed.notify_all()
        self._thread.join()
        while self._stages:
            self._stages.pop().session.close()
        self._waiting = self._running = self._ready = self._lent = {}

    def _check(self) -> None:
        if self._closed:
            raise InputError(f"The runner of {self.model.name} is closed.")
        if (error := self._error) is not None:
            self._error = None
            raise error

    def _take_back(self) -> None:
        if self._borrowed is not None:
            self._borrowed.expire()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._busy = False
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._closed or (self._waiting_tag and self._has_turn()))
                if self._closed:
                    return
                self._waiting, self._running = self._running, self._waiting
                tag, self._busy = self._waiting_tag.pop(), True
            try:
                self._run_frame(tag)
            except Exception as error:  # It is raised in the caller's thread, at the next call.
                self._error = error

    def _has_turn(self) -> bool:
        return self._may_run or self._hurried or len(self._stages) == 1

    def _run_frame(self, tag: Tag) -> None:
        tensors = dict(self._running)
        for index, stage in enumerate(self._stages):
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._has_turn())
                self._may_run = False
                if self._closed:
                    return
            with _nvtx_range(f"{self.model.name} {index + 1}/{len(self._stages)}"):
                for name, buffer in stage.session.inputs.items():
                    np.copyto(buffer, tensors[stage.sources.get(name, name)])
                stage.session.run()
            tensors |= stage.session.outputs
        with self._changed:
            for name, buffer in self._ready.items():
                np.copyto(buffer, tensors[name])
            self.dropped += len(self._ready_tag)
            self._ready_tag = [tag]

"""What the action network's parts cost, in multiply-adds, which is how the field counts FLOPs."""

from dataclasses import dataclass

from trundle.inference.graphs import multiply_adds
from trundle.inference.model import Model
from trundle.perception.actions import pretrained
from trundle.perception.actions.network import MAX_FRAMES, ActionNetwork


@dataclass(frozen=True)
class ActionCosts:
    whole_window: dict[str, int]
    streaming: dict[str, int]
    """With the gate off."""
    apart: dict[str, int]


def action_costs(network: ActionNetwork) -> ActionCosts:
    """For the longest window."""
    streaming = {"encoder": _cost(pretrained.image_encoder())} | network.multiply_adds(MAX_FRAMES)
    whole = {part: count * (MAX_FRAMES if part in ("encoder", "spatial") else 1) for part, count in streaming.items()}
    apart = {
        "the pose model, for each person,": _cost(pretrained.landmark_model()),
        "the detector, for each picture,": _cost(pretrained.person_detector()),
    }
    return ActionCosts(whole, streaming, apart)


def _cost(model: Model) -> int:
    return sum(map(multiply_adds, model.editable().graph))

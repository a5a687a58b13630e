"""From pictures to each person's action: the networks, loaded and wired together."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from trundle.arrays import Pixels
from trundle.errors import BadModel, JobFailed
from trundle.inference.dispatch import Choice
from trundle.inference.model import SHIPPED, load_model
from trundle.perception.actions import pretrained
from trundle.perception.actions.crops import CropEncoder, Region
from trundle.perception.actions.network import ActionNetwork
from trundle.perception.actions.people import PeopleFinder
from trundle.perception.actions.pose_models import BlazePose, CocoPose, PersonDetector, PoseModel
from trundle.perception.actions.skeleton import JOINTS
from trundle.perception.actions.streaming import ActionRecognizer, Gate, Label, Sighting
from trundle.perception.framing import Framing
from trundle.settings import ActionSettings

_log = logging.getLogger(__name__)


def load_action_network(path: Path | None) -> ActionNetwork:
    network = ActionNetwork.load(path or SHIPPED / "actions.npz")
    if network.joint_count != len(JOINTS):
        raise BadModel(f"The action model {path} is for {network.joint_count} joints, not {len(JOINTS)}.")
    return network


def open_encoder(device: Choice) -> CropEncoder:
    return CropEncoder(pretrained.image_encoder(), device, Framing(pretrained.CROP_SIZE, pretrained.CROP_SIZE))


def open_finder(settings: ActionSettings, device: Choice) -> PeopleFinder:
    own = settings.pose_model and load_model(settings.pose_model)
    poses: PoseModel = CocoPose(own, device) if own else BlazePose(device)
    return PeopleFinder(PersonDetector(device), poses, settings.max_people)


class ActionPipeline(ExitStack):
    def __init__(self, settings: ActionSettings, device: Choice) -> None:
        super().__init__()
        network, encoder = load_action_network(settings.model), None
        self._finder = self.enter_context(closing(open_finder(settings, device)))
        try:
            encoder = self.enter_context(closing(open_encoder(device))) if settings.use_images else None
        except JobFailed as error:
            _log.warning("%s Until then, actions are told from poses alone.", error)
        self.recognizer = ActionRecognizer(network, encoder, Gate() if settings.gate else None)

    def update(self, t: float, rgb: Pixels, hints: Sequence[Region] = ()) -> list[tuple[Sighting, Label]]:
        sightings = self._finder.find(t, rgb, hints)
        labels = self.recognizer.update(t, sightings, rgb)
        return [(sighting, labels[sighting.person]) for sighting in sightings]

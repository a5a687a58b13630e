"""Pictures in; their masks, and the ground's costs, out. `stack` starts it only if the settings name a model."""

from functools import partial
from typing import TYPE_CHECKING

from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import Image

from trundle.perception.ground import GroundMapper
from trundle.perception.warmup import warm_ground
from trundle.sensors.measurements import Picture
from trundle.sensors.odometer import Odometer
from trundle_ros import convert
from trundle_ros.heartbeat import Heart
from trundle_ros.host import OK, Health, Host, run
from trundle_ros.node import StackNode

if TYPE_CHECKING:
    from trundle.perception import segmentation

_CYCLE_S, _POLL_S = 0.1, 0.01


class SegmentationNode(StackNode):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        camera, odometer = self.settings.camera, Odometer()
        self._segmenter: segmentation.Segmenter[Picture] | None = None
        if not camera.model:
            self.node.get_logger().info("The camera is not used, since camera.model is not set.")
            return
        # Imported only now, so that an idle node stays small.
        from trundle.inference.model import load_model
        from trundle.perception.segmentation import Segmenter

        model = load_model(camera.model)
        self._segmenter = segmenter = Segmenter[Picture](model, camera.device, camera.budget_ms, camera.classes)
        self._mapper = GroundMapper(self.settings, segmenter.classes, odometer)
        warm_ground()
        self.node.get_logger().info(
            f"{model.name} runs on the {segmenter.runner.placement.device.upper()}, in "
            f"{segmenter.runner.cycles_per_frame} stage(s). {model.metadata.get('terms', '')}"
        )
        self._ground = host.create_publisher(OccupancyGrid, "trundle/ground", 1)
        self._mask = host.create_publisher(Image, "trundle/mask", 1)
        self._waiting, self._is_busy, self._dropped = dict[int, Picture](), False, 0
        self.listen(every_camera=True, odometry=odometer.add, camera=partial(self._on_picture, segmenter))
        self._heart = Heart(host, _CYCLE_S * segmenter.runner.cycles_per_frame)
        self.every(_CYCLE_S, segmenter.runner.next_cycle)
        self.every(_POLL_S, partial(self._publish_result, segmenter))

    def own_health(self) -> Health:
        if self._segmenter is None:
            return OK, "off", {}
        return (
            OK,
            "running",
            {"device": self._segmenter.runner.placement.device, "dropped": self._dropped},
        )

    def close(self) -> None:
        if self._segmenter is not None:
            self._heart.close()
            self._segmenter.close()

    def _on_picture(self, segmenter: "segmentation.Segmenter[Picture]", picture: Picture) -> None:
        self._heart.given_work()
        self._dropped += picture.camera in self._waiting
        self._waiting[picture.camera] = picture
        self._submit_next(segmenter)

    def _submit_next(self, segmenter: "segmentation.Segmenter[Picture]") -> None:
        """The cameras take turns, each with its newest picture."""
        if self._waiting and not self._is_busy:
            picture, self._is_busy = self._waiting.pop(next(iter(self._waiting))), True
            segmenter.submit(picture.rgb, picture)

    def _publish_result(self, segmenter: "segmentation.Segmenter[Picture]") -> None:
        if (result := segmenter.poll()) is None:
            return
        self._heart.finished()
        (picture, mask), self._is_busy = result, False
        self._submit_next(segmenter)
        if (ground := self._mapper.add(picture, mask)) is not None:
            self._ground.publish(convert.ground_message(ground, self.decoder.odom_frame))
        if picture.camera == 1 and self._mask.get_subscription_count():
            self._mask.publish(convert.mask_message(picture.stamp_ns, mask))


def main() -> None:
    run("segmentation", SegmentationNode)

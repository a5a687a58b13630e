"""Run in the workspace: gives the segmentation node four cameras at once, and prints the cost of the lawn behind."""

import json
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from bus import Bus

sys.path.append(str(Path(__file__).parents[1]))
from support.cameras import LAWN_BEHIND, four_pictures
from trundle.sensors.measurements import Odometry
from trundle.settings import Settings
from trundle_ros import convert
from trundle_ros.segmentation import SegmentationNode

topics = tuple(f"more_cameras/camera_{number}/image" for number in (2, 3, 4))
bus = Bus(Settings().with_camera_model("district").with_values("sensors", more_camera_topics=topics))
node = SegmentationNode(bus.host("segmentation"))
for step in range(1, 5):
    bus.play(Odometry(step * 10**8, np.eye(4)), step * 10**8)
    for picture in four_pictures()[1]:
        bus.play(replace(picture, stamp_ns=step * 10**8), step * 10**8)
    deadline_s = time.monotonic() + 60
    while len(bus.sent["trundle/ground"]) < 4 * step and time.monotonic() < deadline_s:
        bus.tick()
        time.sleep(0.01)
grounds = bus.sent["trundle/ground"]
print(json.dumps([len(grounds), int(convert.ground_from(grounds[-1]).at(LAWN_BEHIND)[0])]))
node.close()

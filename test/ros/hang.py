"""Run in the workspace: hangs the network of a camera node, and prints its beats when idle, hung and recovered.

Usage: hang.py segmentation|actions
"""

import json
import sys
import threading
import time
from unittest.mock import patch

import numpy as np
from bus import Bus

from trundle.geometry.poses import from_xyz_rpy
from trundle.inference.runner import Runner
from trundle.perception.actions.watcher import ActionWatcher
from trundle.sensors.measurements import Odometry, Picture
from trundle.settings import Settings
from trundle_ros.actions import ActionsNode
from trundle_ros.segmentation import SegmentationNode

NODE, OWNER, WORK = {
    "segmentation": (SegmentationNode, Runner, "_run_frame"),
    "actions": (ActionsNode, ActionWatcher, "look"),
}[sys.argv[1]]
bus, released = Bus(Settings().with_camera_model("district").with_values("actions", enabled=True)), threading.Event()
node, work = NODE(bus.host(sys.argv[1])), getattr(OWNER, WORK)


def beats(after_s):
    """In half a second. A node that is stuck in a callback serves no timers."""
    for wait_s in (after_s, 0.5):
        before = len(bus.sent["trundle/alive"])
        time.sleep(wait_s)
    return len(bus.sent["trundle/alive"]) - before


counts = [beats(2.5)]
with patch.object(OWNER, WORK, lambda *arguments: released.wait() and work(*arguments)):
    bus.play(Odometry(10**9, np.eye(4)), 10**9)
    picture = Picture(10**9, np.zeros((160, 256, 3), np.uint8), np.diag([200.0, 200, 1]), from_xyz_rpy(z=1.0))
    (camera := threading.Thread(target=bus.play, args=(picture, 10**9))).start()
    counts.append(beats(4.0))
    released.set()
    camera.join()
for _ in range(300):
    bus.tick()
    time.sleep(0.01)
print(json.dumps([*counts, beats(0.0)]))
node.close()

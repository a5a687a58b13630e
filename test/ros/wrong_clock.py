"""Run in the workspace: prints the guard's reason and health with stamps from another clock, and then from its own."""

import json

import numpy as np
from bus import Bus

from trundle.sensors.measurements import Odometry
from trundle.settings import Settings
from trundle_ros.guard import GuardNode

bus, said = Bus(Settings()), []
guard = GuardNode(bus.host("guard"))
for start_ns, ahead_ns in ((10**9, 10**18), (10**18 + 3 * 10**9, 0)):
    for stamp_ns in range(start_ns, start_ns + 10**9, 2 * 10**7):
        bus.play(Odometry(stamp_ns, np.eye(4)), stamp_ns + ahead_ns)
        bus.tick()
    said += [bus.sent["trundle/safety"][-1].intervention, guard.health()[1]]
print(json.dumps(said))

# What a pedestrian signal shows. Send it at least once a second, on red too.
std_msgs/Header header          # When it showed this, on the robot's clock. With no stamp, when the message arrives.

bool walk                       # False from when it no longer lets anyone start, as when it flashes.
float32 time_left_s -1.0        # While it shows walk: until the road must be clear. Negative if that is not known.
geometry_msgs/Point[<=1] place  # In the map, on the crossing that it governs. With none, the one that the robot is at.

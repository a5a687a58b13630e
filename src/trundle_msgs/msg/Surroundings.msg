# What one scan shows, in the odom frame. The stamp is the end of the sweep.
std_msgs/Header header

bool blind
sensor_msgs/PointCloud2 obstacles  # With drops: seen now, or remembered close by. Clouds lie on the ground plane.
Mover[] movers                     # Confirmed tracks.
Mover[] suspects                   # Tentative ones: they have a person's size or pace, but have not been seen to move.

sensor_msgs/PointCloud2 tall       # Whatever blocks the view, out to the LiDAR's range.
geometry_msgs/Pose lidar_pose      # Level, with the base's yaw.
float32[] range_m                  # By degree from straight behind: how far the LiDAR would see something tall.
float64 sight_ahead_m              # How far the sensors can show a drop or a thin bar.
float64 sight_behind_m             # NaN if none looks there.

bool has_lasting                    # If not, `obstacles` stand for them.
sensor_msgs/PointCloud2 lasting     # All obstacles and drops that do not walk, seen or remembered.
sensor_msgs/PointCloud2 unknown     # The frontier, where ground that is known to be free ends.
sensor_msgs/PointCloud2 unvouched   # The part of it in the blind zone, which driving on cannot bring into view.
sensor_msgs/PointCloud2 occlusions  # Places just out of sight, where someone may be.

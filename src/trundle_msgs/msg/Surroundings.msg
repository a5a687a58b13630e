# What one scan shows, in the odom frame. The stamp is the end of the sweep.
std_msgs/Header header

bool blind
sensor_msgs/PointCloud2 obstacles  # Seen or remembered, on the ground plane.
Mover[] movers                     # Confirmed tracks.
Mover[] suspects                   # Tentative ones: they move like people, but may be the edges of occlusions.

sensor_msgs/PointCloud2 tall       # Whatever blocks the view, out to the LiDAR's range.
geometry_msgs/Pose lidar_pose      # Level, with the base's yaw.
float32[] range_m                  # By degree from straight behind: how far the LiDAR would see something tall.
float64 sight_ahead_m              # How far the ground is accounted for.
float64 sight_behind_m             # NaN if the LiDAR does not look there.

# What one scan shows, in the odom frame. The stamp is the end of the sweep.
std_msgs/Header header

bool blind
sensor_msgs/PointCloud2 obstacles  # Seen or remembered, on the ground plane.
Mover[] movers

uint32 id
string kind  # person, bicycle or car
geometry_msgs/Point position
geometry_msgs/Vector3 velocity

float64 length_m  # Of a box about the position. With 0, it has the usual size of its kind and points where it goes.
float64 width_m
float64 yaw_rad
float64 height_m  # 0 if it is only reported, and no sensor of the robot's has met it.

float64 position_sigma_m  # The covariance, which is the same along both axes.
float64 velocity_sigma_mps
float64 existence 1.0     # The chance that it is a real thing that moves.
float64 hidden_s          # Since it was last seen.

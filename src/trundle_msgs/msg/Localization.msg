# What one scan says about where the robot is. The stamp is the scan's.
std_msgs/Header header

string TRACKING="tracking"
string DEGRADED="degraded"
string LOST="lost"
string state
string reason                   # Why the state is not TRACKING.
float64 error_bound_m           # Horizontal, to hold 99 % of the time. Infinite while LOST.

geometry_msgs/PoseWithCovariance pose_in_map  # Meaningless while LOST.
geometry_msgs/Pose pose_in_odom
bool has_wheels                 # False if there is no wheel odometry, so that odom is only our own guess.

float32[] evidence              # The columns of localization.csv between error_bound_m and reason.
float32 duration_ms             # From the decoded scan to this.

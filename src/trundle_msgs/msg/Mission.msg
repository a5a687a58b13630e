# How the delivery is going. One comes with each planned command.
std_msgs/Header header

string CROSSING=crossing

string phase          # idle, driving, waiting, crossing, paused, delivered or failed
string reason         # Why the robot is slow, stands or has failed, if so.
string needs_help     # Why, such as way_blocked or no_progress, while it keeps trying.
string intent         # turning_left, turning_right, reversing, waiting_to_cross, crossing, asking_to_pass, needing_help or empty
string planner        # dwa, astar or informed
string planner_cause  # Why it last changed.
float32 distance_m    # Still to go.
float32 eta_s
geometry_msgs/Point[] fallen_people  # In the map.
float32[] limits_mps                 # Every speed limit in force, the lowest first,
string[] limit_reasons               # and the reason for each.

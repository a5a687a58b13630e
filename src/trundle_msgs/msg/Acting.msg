string action                 # standing, walking, running, sitting, fallen or waving
float32 probability
geometry_msgs/Point position
int64 track                   # The id of the Mover, or -1 for someone who has never moved.
bool faces_robot

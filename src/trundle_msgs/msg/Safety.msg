# What the guard sent to the base. The stamp is that of the command which it answers, or else the present.
std_msgs/Header header

geometry_msgs/Twist command
string intervention  # Why that is not what was wanted, if it is not.
bool holds           # The robot is kept standing by something that no plan can change.
bool operated        # The command was an operator's.

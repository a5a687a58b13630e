# What the people in one picture are doing, in the odom frame. Those whose action is unknown are left out.
std_msgs/Header header

Acting[] people

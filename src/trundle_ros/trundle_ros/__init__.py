"""ROS 2 nodes. Each only converts messages and calls the trundle library."""

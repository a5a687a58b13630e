"""Reading and writing bags, with no ROS installed."""

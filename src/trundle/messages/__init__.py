"""ROS messages to measurements, for bags and live topics alike. Works on any object with the right fields."""

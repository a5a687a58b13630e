"""Where the robot is in the map, and how sure we are."""

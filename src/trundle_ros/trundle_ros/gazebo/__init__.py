"""What runs beside Gazebo: a bridge for its topics, and the referee."""

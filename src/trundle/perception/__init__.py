"""What is around the robot: obstacles, kerbs and whatever moves."""

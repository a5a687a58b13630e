"""Tools that make a network fit the robot, and measure what that costs. None needs PyTorch."""

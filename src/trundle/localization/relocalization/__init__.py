"""Finding the robot with no prior: features propose, a grid match scores, branch and bound searches."""

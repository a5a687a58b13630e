"""What people are doing, from their poses and their looks."""

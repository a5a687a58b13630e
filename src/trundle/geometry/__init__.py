"""Poses, trajectories, geodesy and the transform tree."""

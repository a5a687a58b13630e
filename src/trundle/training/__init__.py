"""Fitting the shipped models. Never needed on the robot."""

"""Footways for a map. Every file becomes tagged features, these one graph, and that ways, roads and zones."""

"""Telling whether a change made runs worse."""

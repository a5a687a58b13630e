"""Footways for a map: from OpenStreetMap, from GeoJSON or from the survey drive."""

"""Making maps from drives and from clouds."""

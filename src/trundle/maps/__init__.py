"""Maps on disk and in memory: tiles, the manifest, submaps and footways."""

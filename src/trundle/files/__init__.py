"""Reading what people type, and writing so that nothing is lost."""

"""What sensors measure, free of any message format."""

"""`trundle map edit`."""

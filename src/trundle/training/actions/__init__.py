"""Training and measuring the action network."""

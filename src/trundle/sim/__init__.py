"""The embedded simulator. The stack gets its sensor data; only the referee gets its ground truth."""

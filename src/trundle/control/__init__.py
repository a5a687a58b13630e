"""The controller, from a path to a command: DWA, its rollouts and its critics."""

"""From a goal to wheel commands: route, missions, behavior, motion planners and the guard."""

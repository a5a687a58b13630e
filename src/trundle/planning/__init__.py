"""From a corridor to a path and its speed limits: behavior, the searches and the recoveries."""

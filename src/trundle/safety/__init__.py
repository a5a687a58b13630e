"""The guard, the last stage before the wheels. It knows no mission, planner, controller or map."""

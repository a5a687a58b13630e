"""Every reason for which the robot is slow or stands, by the stage that gives it. docs/speed.md explains each."""

# The mission
NO_GOAL = "no goal"
PAUSED = "paused"
LOST = "lost"
NO_WHEELS = "no wheel odometry"
NODE_SILENT = "the {} node is silent"
CLEARING_THE_ROAD = "lost: clearing the road"
STOP_AHEAD = "stop ahead"
KERB_AHEAD = "far kerb ahead"
SLOW_ZONE = "slow zone"
UNSURE = "unsure of its place"
NO_CAMERA = "no camera"
CAMERA_WRONG = "the camera takes the footway for something else"
STRIP = "crossing a strip that is not pavement"

# The mission, at a crossing
UNSURE_TO_CROSS = "not sure enough of its place to cross"
NO_PERMISSION = "waiting for permission to cross"
LOOKING = "looking"
NO_SIDE_VIEW = "the LiDAR does not see along the road"
ROAD_HIDDEN = "cannot see the road"
TRAFFIC = "traffic"
NO_SIGNAL = "no word from the signal"
NOT_GREEN = "waiting for a fresh green"
EXIT_BLOCKED = "the way off the road is blocked"
RAMP_WANTED = "leaving the ramp to someone"
DRIVER_WAITS = "a driver is giving way"
RETREATING = "going back to the kerb"
CANNOT_CROSS = "cannot_cross"

# The one check, whether behavior plans within it or the guard enforces it
UNSEEN_GROUND = "unseen ground"
SOMEONE_COMING = "someone is coming"
BLIND_CORNER = "blind corner"
PASSING_CLOSE = "passing close"

# The camera's actions
RUNNING = "someone is running"
WAVING = "someone is waving at the robot"
FALLEN = "someone has fallen"

# Behavior
ARRIVED = "arrived"
GIVING_WAY = "giving way"
NO_WAY_THROUGH = "no way through"
BACKING_OUT = "backing out"
TURNING_ROUND = "three-point turn"
WAY_BLOCKED = "way_blocked"
NO_PROGRESS = "no_progress"
ASKING_TO_PASS = "asking to pass"
NEEDS_CONFIRMATION = "needs confirm_clear"

# The controller
SPEEDING_UP = "speeding up"
TURNING = "turning"
TIGHT_PLACE = "tight place"
AVOIDING_PEOPLE = "avoiding people"

# The guard; the controller and behavior give the first three too, where they see the same coming
OBSTACLE = "obstacle"
SHORT_SIGHT = "short sight"
BLIND = "blind"
CHASSIS = "beyond the chassis"
EMERGENCY_STOP = "emergency stop"
BUMPED = "bumped"
NO_SCAN = "no scan"
NO_ODOMETRY = "no odometry"
NO_COMMAND = "no command"
INVALID_ODOMETRY = "invalid odometry"
INVALID_COMMAND = "invalid command"
ODOMETRY_RESET = "odometry was reset"
NO_MOTION = "odometry shows no motion"

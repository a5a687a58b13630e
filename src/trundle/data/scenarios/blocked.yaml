description: A fence closes the sidewalk, so the robot takes the other crossing.
district: demo
start: [86.6, 20, -90]
goal: [101.4, 20]
obstacles: [{at: [86, 13], size_m: [6.2, 0.3, 1.1]}]

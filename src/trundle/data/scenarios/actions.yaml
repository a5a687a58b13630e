description: Someone waves the robot down, a runner comes at it, and someone lies on the sidewalk. Poses are simulated.
district: demo
start: [6, 2.4, 0]
goal: [66, 2.4]
people: 0
camera: {every: 1, poses: true}
walkers:
  - {path: [[19, 3.3]], action: waving, yaw_deg: 180, until_s: 11}
  - {path: [[50, 2.6], [3, 2.6]], action: running, speed_mps: 2.7, starts_within_m: 20}
  - {path: [[56, 1.2]], action: fallen}

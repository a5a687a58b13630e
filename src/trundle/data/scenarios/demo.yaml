description: Along a busy sidewalk, round a pile of boxes, across a road and round the next block to a door.
district: demo
start: [6, 2.4, 0]
goal: [172.9, 32]
people: 30
obstacles:
  - {at: [34, 2.0], size_m: [1.2, 1.4, 1.0]}
  - {at: [140, 1.9], size_m: [0.6, 0.9, 0.25], yaw_deg: 20}

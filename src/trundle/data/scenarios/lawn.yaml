description: A grass verge and a parking bay lie level with the sidewalk. With --no-camera the robot drives over them.
district: demo
start: [6, 2.4, 0]
goal: [62, 2.4]
people: 6
camera: {}
patches:
  - {kind: lawn, at: [22, 1.1], size_m: [12, 2.2]}
  - {kind: roadway, at: [46, 1.1], size_m: [10, 2.2]}

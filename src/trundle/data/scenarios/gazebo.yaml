description: Past people and a pile of boxes, and over a road on green, with a car about. `make gazebo` drives this one.
district: {seed: 3, columns: 2, rows: 1, block_m: [44, 34]}
start: [8, 2.4, 0]
goal: [62, 2.4]
people: 14
obstacles: [{at: [22, 2.0], size_m: [1.2, 1.2, 1.0]}]
traffic: 0
vehicles: [{path: [[45.5, 60], [45.5, -60]], driver: attentive, robot_near: [41, 8, 6]}]
operator: false
crossings: {needs: signal, signal: {cycle_s: 27, walk_s: 18}}
time_limit_s: 180

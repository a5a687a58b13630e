description: Past people and a pile of boxes, and across an empty road. `make gazebo` drives this one.
district: {seed: 3, columns: 2, rows: 1, block_m: [44, 34]}
start: [8, 2.4, 0]
goal: [62, 2.4]
people: 14
obstacles: [{at: [22, 2.0], size_m: [1.2, 1.2, 1.0]}]
traffic: 0
time_limit_s: 150

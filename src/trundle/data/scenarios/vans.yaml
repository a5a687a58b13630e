description: A busy road with vans parked on both sides of the crossing, so the robot must creep forward to see.
district: demo
start: [76, 2.4, 0]
goal: [112, 2.4]
vans: [[90.1, 3.2, 90], [90.1, 12.8, 90]]
traffic: 300

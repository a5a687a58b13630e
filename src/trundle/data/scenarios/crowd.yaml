description: A pickup and a drop-off along a crowded sidewalk, with a cyclist and someone who steps out without looking.
district: demo
start: [6, 2.4, 0]
via: [[36, 2.9]]
goal: [80, 2.9]
people: 110
walkers:
  - {kind: bicycle, path: [[34, 3.2], [3, 3.2]], speed_mps: 3.5, starts_within_m: 22}
  - {path: [[60, 3.7], [60, 0.9]], starts_within_m: 4}

description: A pickup and a drop-off along a crowded sidewalk, with a cyclist 
  and someone who steps out without looking.
district:
  seed: 7
  columns: 2
  rows: 1
  block_m:
  - 84.0
  - 48.0
  osm:
  centre:
  - 0.0
  - 0.0
  radius_m: 80.0
start:
- 6.0
- 2.4
- 0.0
goal:
- 80.0
- 2.9
via:
- - 36.0
  - 2.9
hint:
faults: []
kidnaps: []
people: 110
walkers:
- path:
  - - 34.0
    - 3.2
  - - 3.0
    - 3.2
  kind: bicycle
  speed_mps: 3.5
  starts_within_m: 22.0
  action:
  until_s:
  yaw_deg: 0.0
- path:
  - - 60.0
    - 3.7
  - - 60.0
    - 0.9
  kind: person
  speed_mps: 1.4
  starts_within_m: 4.0
  action:
  until_s:
  yaw_deg: 0.0
obstacles: []
patches: []
vans: []
traffic: 150.0
footway_offset_m:
- 0.0
- 0.0
operator: true
parked_share: 0.5
removed_share: 0.0
lidar:
  beams: 32
  columns: 1024
  elevation_deg:
  - -30.0
  - 12.0
  field_of_view_deg: 360.0
  mount:
  - 0.1
  - 0.0
  - 0.9
  - 0.0
  - 0.0
  - 0.0
  noise_m: 0.02
  dropout: 0.01
  clutter: 0.0
camera:
actuation_delay_s: 0.12
time_limit_s: 400.0
seed: 0

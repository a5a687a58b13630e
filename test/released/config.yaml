robot:
  length_m: 0.7
  width_m: 0.55
  height_m: 1.0
  base_height_m: 0.0
  max_step_m: 0.06
  max_slope: 0.15
  max_speed_mps: 1.7
  max_yaw_rate_radps: 2.0
  max_accel_mps2: 2.0
  max_yaw_accel_radps2: 4.0
  delay_s: 0.15
  margin_m: 0.08
  field_of_view_deg: 360.0
  stamped_commands: false
sensors:
  lidar_topic:
  more_lidar_topics: []
  livox_messages: false
  odometry_topic:
  imu_topic:
  gnss_topic:
  camera_topic:
  base_frame:
  lidar_mount:
  max_range_m: 80.0
localization:
  odometry_error_m: 0.03
  map_error_m: 0.03
  max_error_m: 2.5
  boundary_file:
  tile_memory_mb: 256.0
planning:
  goal_tolerance_m: 0.2
  wait_for_permission: true
  road_speed_kmh: 50.0
  keep_to: right
camera:
  model:
  device: auto
  budget_ms:
  classes: []
  pavement:
  - pavement
  - sidewalk
  road:
  - road
  lawn:
  - grass
  - lawn
  - terrain
  careful_speed_mps: 1.0
actions:
  enabled: false
  model:
  pose_model:
  max_people: 4
  use_images: true
  gate: true
black_box:
  folder:
  seconds: 30.0
  memory_mb: 400.0
  disk_mb: 4000.0

# Copy this file and set what differs on your robot. docs/settings.md lists every key with its default.
robot:
  # length_m: 0.7
  # width_m: 0.55
  # footprint_m: [[0.75, 0.3], [-0.15, 0.3], [-0.15, -0.3], [0.75, -0.3]]
  # min_turn_radius_m: 1.0
  # max_accel_mps2: 2.0
  # stamped_commands: true
sensors:
  # lidar_topic: /ouster/points
  # odometry_topic: /diff_drive_controller/odom
  # imu_topic: /imu/data
  # lidar_mount: [0.1, 0, 0.9, 0, 0, 0]
  # depth_topics: [/front/depth/points, /rear/depth/points]
  # range_topics: [/sonars]
  # bumper_topic: /bumper
battery:
  # range_km: 10

# docker compose -f docker/compose.yaml run --rm gazebo    one judged delivery, written to runs/gazebo
# docker compose -f docker/compose.yaml up -d robot        on a Jetson, with /etc/trundle/map and robot.yaml
name: trundle
services:
  gazebo:
    profiles: [desktop]
    image: trundle:desktop
    build: {context: .., dockerfile: docker/desktop.Dockerfile}
    command: [ros2, launch, trundle_ros, gazebo.launch.xml, "world:=/opt/world", "run:=/runs/gazebo"]
    shm_size: 512m
    stop_signal: SIGINT
    volumes: [../runs:/runs]
  robot:
    profiles: [jetson]
    image: trundle:jetson
    build: {context: .., dockerfile: docker/jetson.Dockerfile}
    command: [ros2, launch, trundle_ros, robot.launch.xml, "map:=/etc/trundle/map", "config:=/etc/trundle/robot.yaml"]
    runtime: nvidia
    # The drivers are on the host's loopback and shared memory.
    network_mode: host
    ipc: host
    restart: unless-stopped
    stop_signal: SIGINT
    volumes:
      - /etc/trundle:/etc/trundle:ro
      - cache:/root/.cache/trundle
      - state:/root/.local/state/trundle
volumes:
  cache:
  state:

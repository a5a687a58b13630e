# JetPack 6 with ROS 2 Humble. Build on the Jetson, from the root of a clone:
#   docker build -f docker/jetson.Dockerfile -t trundle:jetson .
FROM nvcr.io/nvidia/l4t-jetpack:r36.4.0
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
ENV ROS_DISTRO=humble

RUN export DEBIAN_FRONTEND=noninteractive \
    && apt-get update && apt-get install -y --no-install-recommends ca-certificates curl \
    && curl -fsSL https://raw.githubusercontent.com/ros/rosdistro/master/ros.key -o /usr/share/keyrings/ros.gpg \
    && echo "deb [signed-by=/usr/share/keyrings/ros.gpg] http://packages.ros.org/ros2/ubuntu jammy main" \
        > /etc/apt/sources.list.d/ros2.list \
    && apt-get update && apt-get install -y --no-install-recommends \
        build-essential python3-colcon-common-extensions python3-venv ros-humble-ros-base \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/trundle
COPY . .
RUN docker/build.sh '.[gpu]'
ENTRYPOINT ["/opt/trundle/docker/entrypoint.sh"]
CMD ["trundle", "doctor"]

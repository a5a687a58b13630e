cmake_minimum_required(VERSION 3.16)
project(livox_ros_driver2)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME} msg/CustomPoint.msg msg/CustomMsg.msg DEPENDENCIES std_msgs)
ament_package()

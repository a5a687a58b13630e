cmake_minimum_required(VERSION 3.16)
project(trundle_msgs)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/Acting.msg
  msg/Actions.msg
  msg/Localization.msg
  msg/Mission.msg
  msg/Mover.msg
  msg/Safety.msg
  msg/SignalPhase.msg
  msg/Status.msg
  msg/Stop.msg
  srv/Way.srv
  msg/Surroundings.msg
  action/Deliver.action
  DEPENDENCIES geometry_msgs sensor_msgs std_msgs
)
ament_export_dependencies(rosidl_default_runtime)
ament_package()

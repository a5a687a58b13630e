<?xml version="1.0"?>
<package format="3">
  <name>nav2_msgs</name>
  <version>0.1.0</version>
  <description>The layout of three of Nav2's interfaces in Jazzy, for the tests. Never built on a robot.</description>
  <maintainer email="maintainers@trundle.invalid">The Trundle maintainers</maintainer>
  <license>Apache-2.0</license>

  <depend>action_msgs</depend>
  <depend>geometry_msgs</depend>
  <depend>std_msgs</depend>
  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>rosidl_default_generators</buildtool_depend>
  <exec_depend>rosidl_default_runtime</exec_depend>
  <member_of_group>rosidl_interface_packages</member_of_group>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>

<launch>
  <!-- The stack against the embedded simulator. It needs no map, bag or Gazebo. -->
  <arg name="scenario" default="demo" description="A shipped scenario's name, or a YAML file."/>
  <arg name="rviz" default="false" description="Show it in RViz."/>
  <arg name="use_sim_time" default="true" description="Take time from the simulator, which waits for a slow computer."/>
  <arg name="cmd_vel" default="sim/cmd_vel" description="Not the base's own, so that a simulation never drives a robot."/>

  <group>
    <let name="map" value="none"/>
    <let name="stack_options" value="--simulated"/>
    <include file="$(find-pkg-share trundle_ros)/launch/common.launch.xml"/>
    <set_parameter name="scenario" value="'$(var scenario)'"/>
    <include file="$(find-pkg-share trundle_ros)/launch/stack.launch.xml"/>
    <node pkg="trundle_ros" exec="sim_robot" name="sim_robot" output="screen"/>
    <node pkg="rviz2" exec="rviz2" name="rviz" args="-d $(find-pkg-share trundle_ros)/config/trundle.rviz" if="$(var rviz)"/>
  </group>
</launch>

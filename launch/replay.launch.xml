<launch>
  <arg name="bag" description="A ROS 2 bag folder, or an .mcap, .db3 or .bag file."/>
  <arg name="map" description="A map folder."/>
  <arg name="rate" default="1.0" description="Times real time, or 0 for as fast as localization answers."/>
  <arg name="use_sim_time" default="true" description="Take time from the bag."/>
  <arg name="cmd_vel" default="replay/cmd_vel" description="Not the base's own, so that a replay never drives a robot."/>

  <group>
    <include file="$(find-pkg-share trundle_ros)/launch/common.launch.xml"/>
    <include file="$(find-pkg-share trundle_ros)/launch/stack.launch.xml"/>
    <node pkg="trundle_ros" exec="player" name="player" output="screen">
      <param name="bag" value="$(var bag)" type="str"/>
      <param name="rate" value="$(var rate)" type="float"/>
    </node>
  </group>
</launch>

<launch>
  <!-- The stack's nodes, for the robot, a bag and Gazebo alike. The including file declares `map`. -->
  <arg name="initial_pose" default="none" description="Roughly where the robot starts: x,y,z,yaw_deg."/>

  <node pkg="trundle_ros" exec="localization" name="localization" output="screen" respawn="true" respawn_delay="1">
    <param name="map" value="$(var map)" type="str"/>
    <param name="initial_pose" value="$(var initial_pose)" type="str"/>
  </node>
  <node pkg="trundle_ros" exec="perception" name="perception" output="screen" respawn="true" respawn_delay="1"/>
  <node pkg="trundle_ros" exec="segmentation" name="segmentation" output="screen" respawn="true" respawn_delay="1"/>
  <node pkg="trundle_ros" exec="actions" name="actions" output="screen" respawn="true" respawn_delay="1"/>
  <node pkg="trundle_ros" exec="planning" name="planning" output="screen" respawn="true" respawn_delay="1">
    <param name="map" value="$(var map)" type="str"/>
  </node>
  <node pkg="trundle_ros" exec="guard" name="guard" output="screen" respawn="true" respawn_delay="1"/>
  <node pkg="trundle_ros" exec="display" name="display" output="screen" respawn="true" respawn_delay="1">
    <param name="map" value="$(var map)" type="str"/>
  </node>
</launch>

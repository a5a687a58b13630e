<launch>
  <!-- The stack's nodes, for the robot, a bag and a simulator alike. The including file declares `map`. -->
  <arg name="initial_pose" default="none" description="Roughly where the robot starts: x,y,z,yaw_deg."/>
  <arg name="stack_options" default="" description="For the including file: whether this is the robot itself, or a simulated one."/>

  <!-- It has no name, since that would be given to every node that it starts. -->
  <node pkg="trundle_ros" exec="stack" args="$(var stack_options)" output="screen" respawn="true" respawn_delay="1">
    <param name="map" value="$(var map)" type="str"/>
    <param name="initial_pose" value="$(var initial_pose)" type="str"/>
  </node>
</launch>

<launch>
  <!-- Needs no map: publish on cmd_vel_teleop to drive through the guard, while the sensors are recorded. -->
  <arg name="bag" default="survey" description="The folder to record into. It must not exist yet."/>

  <group>
    <include file="$(find-pkg-share trundle_ros)/launch/common.launch.xml"/>
    <node pkg="trundle_ros" exec="guard" name="guard" output="screen" respawn="true" respawn_delay="1"/>
    <node pkg="trundle_ros" exec="recorder" name="recorder" output="screen">
      <param name="bag" value="$(var bag)" type="str"/>
    </node>
  </group>
</launch>

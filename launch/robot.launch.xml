<launch>
  <arg name="map" description="A map folder."/>

  <group>
    <include file="$(find-pkg-share trundle_ros)/launch/common.launch.xml"/>
    <include file="$(find-pkg-share trundle_ros)/launch/stack.launch.xml"/>
    <node pkg="trundle_ros" exec="black_box" name="black_box" output="screen" respawn="true" respawn_delay="1"/>
  </group>
</launch>

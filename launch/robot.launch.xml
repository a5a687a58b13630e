<launch>
  <arg name="map" description="A map folder."/>

  <group>
    <let name="stack_options" value="--robot"/>
    <include file="$(find-pkg-share trundle_ros)/launch/common.launch.xml"/>
    <include file="$(find-pkg-share trundle_ros)/launch/stack.launch.xml"/>
  </group>
</launch>

<launch>
  <!-- For Jazzy and later: Humble's XML has no on_exit. -->
  <arg name="world" description="A folder from `trundle world`."/>
  <arg name="run" default="none" description="A RUN folder: drive the scenario's delivery, judge it and end."/>
  <arg name="ros_gz_bridge" default="false" description="Use ros_gz_bridge for the sensors, not the built-in bridge."/>
  <arg name="gui" default="false" description="Show Gazebo's window."/>
  <arg name="map" default="$(var world)/map" description="A map folder."/>
  <arg name="config" default="$(var world)/config.yaml" description="Settings, as YAML."/>
  <arg name="use_sim_time" default="true" description="Take time from Gazebo."/>

  <group>
    <set_env name="GZ_IP" value="127.0.0.1"/>
    <executable cmd="gz sim -r -s --headless-rendering world.sdf" cwd="$(var world)" name="gazebo" output="screen" on_exit="shutdown"/>
    <executable cmd="gz sim -g" name="gazebo_window" output="screen" if="$(var gui)"/>
    <include file="$(find-pkg-share trundle_ros)/launch/common.launch.xml"/>
    <include file="$(find-pkg-share trundle_ros)/launch/stack.launch.xml"/>
    <node pkg="trundle_ros" exec="gz_bridge" name="gz_bridge" output="screen" unless="$(var ros_gz_bridge)"/>
    <node pkg="ros_gz_bridge" exec="parameter_bridge" name="gz_bridge" output="screen" if="$(var ros_gz_bridge)">
      <param name="config_file" value="$(find-pkg-share trundle_ros)/config/ros_gz_bridge.yaml" type="str"/>
    </node>
    <node pkg="trundle_ros" exec="gz_referee" name="gz_referee" output="screen" on_exit="shutdown">
      <param name="world" value="$(var world)" type="str"/>
      <param name="run" value="$(var run)" type="str"/>
    </node>
  </group>
</launch>

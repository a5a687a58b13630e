<launch>
  <!-- What every node shares. Include it inside a group, ahead of the nodes. -->
  <arg name="config" default="$(find-pkg-share trundle_ros)/config/robot.yaml" description="The robot file: footprint, limits, sensors and other settings."/>
  <arg name="namespace" default="/" description="For all nodes and their topics, except tf."/>
  <arg name="points" default="points" description="The PointCloud2 topic, unless the settings name one."/>
  <arg name="odom" default="odom" description="The wheel Odometry topic, likewise."/>
  <arg name="imu" default="imu" description="The Imu topic, likewise."/>
  <arg name="fix" default="fix" description="The NavSatFix topic, likewise."/>
  <arg name="image" default="camera/image" description="The Image or .../compressed topic, likewise."/>
  <arg name="cmd_vel" default="cmd_vel" description="The topic that the base obeys."/>
  <arg name="use_sim_time" default="false" description="Take time from /clock."/>
  <arg name="dds_profile" default="$(find-pkg-share trundle_ros)/config/fastdds.xml" description="Keeps Fast DDS to this machine."/>
  <arg name="rmw" default="$(env RMW_IMPLEMENTATION rmw_fastrtps_cpp)" description="The middleware: that of the drivers and tools."/>

  <set_env name="RMW_IMPLEMENTATION" value="$(var rmw)"/>
  <set_env name="FASTRTPS_DEFAULT_PROFILES_FILE" value="$(var dds_profile)"/>
  <set_env name="OPENBLAS_NUM_THREADS" value="1"/>
  <push-ros-namespace namespace="$(var namespace)"/>
  <set_parameter name="use_sim_time" value="$(var use_sim_time)"/>
  <set_parameter name="config" value="'$(var config)'"/>
  <set_remap from="points" to="$(var points)"/>
  <set_remap from="odom" to="$(var odom)"/>
  <set_remap from="imu" to="$(var imu)"/>
  <set_remap from="fix" to="$(var fix)"/>
  <set_remap from="image" to="$(var image)"/>
  <set_remap from="cmd_vel" to="$(var cmd_vel)"/>
</launch>

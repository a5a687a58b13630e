<launch>
  <arg name="map" description="A map folder."/>
  <arg name="config" default="$(find-pkg-share trundle_ros)/config/robot.yaml" description="Settings, as YAML."/>
  <arg name="initial_pose" default="none" description="Roughly where the robot starts: x,y,z,yaw_deg."/>
  <arg name="points" default="points" description="The PointCloud2 topic, unless the settings name one."/>
  <arg name="odom" default="odom" description="The wheel Odometry topic, likewise."/>
  <arg name="imu" default="imu" description="The Imu topic, likewise."/>
  <arg name="fix" default="fix" description="The NavSatFix topic, likewise."/>
  <arg name="image" default="camera/image" description="The Image or .../compressed topic, likewise."/>
  <arg name="cmd_vel" default="cmd_vel" description="The Twist topic that the base obeys."/>
  <arg name="use_sim_time" default="false" description="Take time from /clock."/>
  <arg name="dds_profile" default="$(find-pkg-share trundle_ros)/config/fastdds.xml" description="For Fast DDS."/>

  <group>
    <set_env name="FASTRTPS_DEFAULT_PROFILES_FILE" value="$(var dds_profile)"/>
    <set_env name="OPENBLAS_NUM_THREADS" value="1"/>
    <set_parameter name="use_sim_time" value="$(var use_sim_time)"/>
    <set_remap from="points" to="$(var points)"/>
    <set_remap from="odom" to="$(var odom)"/>
    <set_remap from="imu" to="$(var imu)"/>
    <set_remap from="fix" to="$(var fix)"/>
    <set_remap from="image" to="$(var image)"/>
    <set_remap from="cmd_vel" to="$(var cmd_vel)"/>

    <node pkg="trundle_ros" exec="localization" name="localization" output="screen">
      <param name="config" value="$(var config)" type="str"/>
      <param name="map" value="$(var map)" type="str"/>
      <param name="initial_pose" value="$(var initial_pose)" type="str"/>
    </node>
    <node pkg="trundle_ros" exec="perception" name="perception" output="screen">
      <param name="config" value="$(var config)" type="str"/>
    </node>
    <node pkg="trundle_ros" exec="segmentation" name="segmentation" output="screen">
      <param name="config" value="$(var config)" type="str"/>
    </node>
    <node pkg="trundle_ros" exec="planning" name="planning" output="screen">
      <param name="config" value="$(var config)" type="str"/>
      <param name="map" value="$(var map)" type="str"/>
    </node>
    <node pkg="trundle_ros" exec="guard" name="guard" output="screen">
      <param name="config" value="$(var config)" type="str"/>
    </node>
  </group>
</launch>

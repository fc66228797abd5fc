<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS's default shared-memory segment is 512 kB, so a cloud of several megabytes overwrites
     itself. Give this file to the camera's process, or to ros2 bag play:
       export FASTRTPS_DEFAULT_PROFILES_FILE=/path/to/fastdds_large_clouds.xml
     From Kilted on, the variable is FASTDDS_DEFAULT_PROFILES_FILE.

     It names no network transport: ROS adds its own to a profile's, so one named here would stay
     open under ROS_LOCALHOST_ONLY or ROS_AUTOMATIC_DISCOVERY_RANGE. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>134217728</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_clouds" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>

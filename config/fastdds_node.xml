<?xml version="1.0" encoding="UTF-8"?>
<!-- The node's default. One completed cloud overflows Fast DDS's 512 kB of shared memory, and the
     results and service replies that it overwrites come up to seconds late. This adds a larger
     segment and leaves the network transports alone. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>roomy_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>16777216</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="pcc_ensemble" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>roomy_shared_memory</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>

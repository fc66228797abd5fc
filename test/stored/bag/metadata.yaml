rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data:
    written_by: pcc_ensemble_ros
  duration:
    nanoseconds: 0
  files:
  - duration:
      nanoseconds: 0
    message_count: 2
    path: bag.mcap
    starting_time:
      nanoseconds_since_epoch: 1000000000
  message_count: 2
  relative_file_paths:
  - bag.mcap
  ros_distro: rosbags
  starting_time:
    nanoseconds_since_epoch: 1000000000
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 1
    topic_metadata:
      name: /pcc_ensemble/trusses
      offered_qos_profiles: ''
      serialization_format: cdr
      type: pcc_ensemble_ros/msg/TrussArray
      type_description_hash: 
        RIHS01_22ccfb2c1ba880b8eab1855d4175898a763eff08e1dc97fe167947c3b5f7f857
  - message_count: 1
    topic_metadata:
      name: /pcc_ensemble/completed
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/PointCloud2
      type_description_hash: 
        RIHS01_9198cabf7da3796ae6fe19c4cb3bdd3525492988c70522628af5daa124bae2b5
  version: 8

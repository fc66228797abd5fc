# A bridged Gazebo RGB-D sensor; put your sensor's name in the topic.
/**/pcc_ensemble:
  ros__parameters:
    input_topic: /rgbd_camera/points
    use_sim_time: true

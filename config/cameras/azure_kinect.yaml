# Azure Kinect. Start its driver with rgb_point_cloud:=true.
/**/pcc_ensemble:
  ros__parameters:
    input_topic: /points2

# Luxonis OAK with version 3 of its driver. Start that with pointcloud.enable:=true.
/**/pcc_ensemble:
  ros__parameters:
    input_topic: /oak/rgbd/points

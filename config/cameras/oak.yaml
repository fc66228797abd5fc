# Luxonis OAK with version 2 of its driver. Start that with pointcloud.enable:=true and, as it is
# best effort, with fastdds_large_clouds.xml. For version 3, use oak_v3.
/**/pcc_ensemble:
  ros__parameters:
    input_topic: /oak/points

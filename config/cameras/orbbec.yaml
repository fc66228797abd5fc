# Orbbec. Start its driver with enable_colored_point_cloud:=true.
/**/pcc_ensemble:
  ros__parameters:
    input_topic: /camera/depth_registered/points

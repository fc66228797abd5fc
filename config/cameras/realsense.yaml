# Intel RealSense. Start its driver with pointcloud.enable:=true.
/**/pcc_ensemble:
  ros__parameters:
    input_topic: /camera/camera/depth/color/points

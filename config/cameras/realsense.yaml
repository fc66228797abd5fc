# Intel RealSense. Start its driver with pointcloud.enable:=true.
# On Arm, as on a Jetson, that parameter is named pointcloud__neon_.enable.
/**/pcc_ensemble:
  ros__parameters:
    input_topic: /camera/camera/depth/color/points

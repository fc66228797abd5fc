# Intel RealSense by its images, a quarter of the bytes. Start it with align_depth.enable:=true.
/**/pcc_ensemble:
  ros__parameters:
    depth_topic: /camera/camera/aligned_depth_to_color/image_raw
    colour_topic: /camera/camera/color/image_raw
    camera_info_topic: /camera/camera/color/camera_info

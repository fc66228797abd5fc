# A RealSense D405 by its images. Start its driver with align_depth.enable:=true.
# After driver 4.56 its colour topic is that of other models: use realsense_images.
/**/pcc_ensemble:
  ros__parameters:
    depth_topic: /camera/camera/aligned_depth_to_color/image_raw
    colour_topic: /camera/camera/color/image_rect_raw
    camera_info_topic: /camera/camera/color/camera_info
    # The sensor counts tenths of a millimetre, but the ROS driver publishes millimetres.
    # Only images taken straight from librealsense need 0.0001.
    depth_scale: 0.001

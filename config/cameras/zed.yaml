# Stereolabs ZED. Its x-forward axes need no setting.
/**/pcc_ensemble:
  ros__parameters:
    input_topic: /zed/zed_node/point_cloud/cloud_registered

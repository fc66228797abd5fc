# Luxonis OAK. It is best effort, so start it with fastdds_large_clouds.xml.
/**/pcc_ensemble:
  ros__parameters:
    input_topic: /oak/points

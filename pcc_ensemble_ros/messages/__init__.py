"""Results as ROS messages and back, for the node and for bags alike."""

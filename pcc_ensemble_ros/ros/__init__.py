"""The nodes. No other folder imports ROS."""

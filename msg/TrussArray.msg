# Everything found in one cloud, with that cloud's stamp, in its frame or the target_frame.

std_msgs/Header header
Truss[] trusses              # from the camera's left to its right
RejectedCrop[] rejected

# The shape of one fruit. Lengths are in metres.

uint32 truss_id
uint32 fruit_id
geometry_msgs/Pose pose
geometry_msgs/Vector3 semi_axes  # along the pose's x, y and z, from the shortest

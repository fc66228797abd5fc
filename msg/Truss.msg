# One truss. Lengths are in metres.

uint32 id                    # the truss_id of its points; with target_frame, it lasts
Fruit[] fruits               # from base to tip
float32 confidence           # 0 to 1
geometry_msgs/Pose pose      # of its box: x runs from base to tip, z away from the camera
geometry_msgs/Vector3 size   # of its box
geometry_msgs/Point[] stem   # a line from base to tip; empty if none was found
geometry_msgs/Pose cut_pose  # on the peduncle: x runs towards the plant, z is the way to approach
bool cut_valid               # false unless the peduncle is sure and clear of stems; do not cut then

# Something that was cropped but not completed.

geometry_msgs/Point center
uint32 points
string reason

# A crop, or a fruit of one, that was not completed.

geometry_msgs/Point center
uint32 points
string reason

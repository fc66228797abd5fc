# The solids of the plants in one cloud, with the header of its TrussArray.

std_msgs/Header header
MainStem[] stems
Ellipsoid[] fruits

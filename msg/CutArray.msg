# A cut for each truss of the TrussArray with the same header, in the same order.

std_msgs/Header header
Cut[] cuts

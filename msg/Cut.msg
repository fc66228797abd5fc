# Where to cut one truss. Lengths are in metres, and NaN where no peduncle was found.

uint32 truss_id
bool valid               # do not cut unless this is true
string reason            # why it is not valid
geometry_msgs/Pose pose  # on the peduncle: x runs towards the plant, and the tool travels along +z
float32 confidence       # the chance that it lies within 5 mm of this truss's peduncle
float32 uncertainty      # a right cut is this near the peduncle's centre line nine times in ten
float32 diameter         # of the peduncle
float32 clearance        # to the surface of the nearest main stem or side shoot

# A stretch of main stem or side shoot that is in sight. Lengths are in metres.

geometry_msgs/Point[] points  # its centre line, from the lower end
float32[] radii               # at each of them

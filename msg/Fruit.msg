# One tomato. Lengths are in metres.

uint32 id                    # unique within its truss; with target_frame, it lasts across frames
geometry_msgs/Point center
float32 diameter             # of the sphere of equal volume
float32 volume               # cubic metres
float32 ripeness             # 0 is green, 1 is red
float32 visible              # the share of its outline that the camera saw
float32 uncertainty          # the true centre lies within this nine times in ten; NaN if unknown
float32 confidence           # 0 to 1
bool inferred                # next to none of it was seen; it is implied by the rest of the truss

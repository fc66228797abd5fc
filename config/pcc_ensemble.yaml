# The node's parameters at their defaults. Copy this file and pass it as params_file:=...
# All but autostart can also be set while the node runs.
/**/pcc_ensemble:
  ros__parameters:
    # The camera's coloured PointCloud2, in metres in the camera's own frame.
    input_topic: /camera/camera/depth/color/points
    # For a cloud that comes in another frame, such as base_link: the camera's own TF frame.
    camera_frame: ""
    # True vouches that a filtered cloud is one view in its camera's frame, whatever its name.
    camera_at_origin: false
    # Or images: depth aligned to colour, and their camera info. These replace input_topic.
    depth_topic: ""
    colour_topic: ""
    camera_info_topic: ""
    # For depth that is not aligned to colour: its own camera info. TF then joins the two.
    depth_info_topic: ""
    # Images are raw, with their lens's distortion, or rectified. auto goes by their topics' names.
    image_kind: auto
    # Your own detector's mask, in which 0 is not a truss.
    mask_topic: ""
    # Seconds by which the stamps of one frame's messages may differ.
    max_skew: 0.02
    # Of the input: m, cm or mm. Results are always in metres.
    units: m
    # Metres for each step of a 16-bit depth image. RealSense's ROS driver gives millimetres.
    depth_scale: 0.001
    # True if the input's colour is linear, as Zivid's is, and not sRGB.
    linear_colour: false

    # A frame that stands still, such as odom. Results then come in it, and fruits are tracked.
    target_frame: ""
    # False leaves configuring and activating to a lifecycle manager.
    autostart: true

    # A name in config/ensembles, or the path of your own ensemble file.
    ensemble: default
    # How the members' clouds become one. auto takes the ensemble file's choice.
    #   aggregation  every point of every member
    #   uniform      a random sample of them
    #   performance  a sample in which better members weigh more
    #   voting       a sample of those that another member supports
    #   fusion       a sample, moved towards the other members
    #   consensus    even points on one agreed surface
    #   parts        even points on the fruit and stem on which trussnets agree
    criterion: auto
    # The most points a truss from any criterion but aggregation.
    points: 8192
    # The network that finds the cut: a shipped name or a checkpoint's path.
    cut_weights: stalknet
    # The least confidence of a valid cut. The rules that keep it off a main stem always hold.
    cut_confidence: 0.92

    # cpu, cuda or cuda:N. auto takes a GPU if there is one.
    device: auto
    # Of the networks: float32 or bfloat16. auto takes bfloat16 where the hardware has it.
    precision: auto

    crop:
      # learned  find each truss in the scene; needs colour
      # box      one crop, of the points between box_min and box_max
      # none     the cloud is one truss already
      method: learned
      # The segmenter: a shipped name or a checkpoint's path.
      weights: segmenter
      # The network that groups its fruit and stalks into trusses, named likewise.
      linker: linker
      # Nearer fruit is rejected, in metres of depth: it is as likely a gripper's finger.
      min_range: 0.2
      # The segmenter ignores greater depths, in metres.
      max_range: 1.3
      # In metres in the input's frame. ROS needs a decimal point in every element.
      box_min: [-0.15, -0.15, 0.2]
      box_max: [0.15, 0.15, 0.7]
      # A box that is never cropped, such as the gripper's. It is fixed to the camera, in metres:
      # x right, y down, z forward. Equal corners mean no box.
      ignore_min: [0.0, 0.0, 0.0]
      ignore_max: [0.0, 0.0, 0.0]

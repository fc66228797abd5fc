# From `pcc-ensemble-train calibrate-cuts`, for the shipped networks.
bias: -3.346
weights:
  close_up: 0.207
  log_error: -0.586
  rachis_gap: -1.834
  linker: 0.118
  shoot: 0.019
  attachment: -0.021
  cohesion: 0.227
  steepness: -0.247
  fruit_gap: 0.122
  second_close_up: 0.118
  second_support: -0.317
  shift: -1.277
  measured: 0.443
error_scale: 1.35

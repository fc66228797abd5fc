# From `pcc-ensemble-train calibrate-cuts`, for the shipped networks.
bias: -4.052
weights:
  close_up: 0.301
  log_error: -0.538
  rachis_gap: -0.983
  linker: -0.035
  shoot: -0.064
  attachment: 0.072
  cohesion: 0.179
  steepness: -0.222
  fruit_gap: 0.073
  second_close_up: 0.092
  second_support: -0.179
  shift: -0.851
  measured: 0.555
error_scale: 1.35

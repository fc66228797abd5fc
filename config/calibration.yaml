# From `pcc-ensemble-train calibrate`. An ensemble whose fruit is read by just these trussnets
# takes their scale, unless its file gives one.
calibrated:
  - trussnets: [trussnet_0, trussnet_1, trussnet_2]
    uncertainty_scale: 1.49
  - trussnets: [trussnet_0]
    uncertainty_scale: 1.61

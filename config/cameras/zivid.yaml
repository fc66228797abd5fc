# Zivid. If you have set its colour space to sRGB, make linear_colour false.
/**/pcc_ensemble:
  ros__parameters:
    input_topic: /points/xyzrgba
    linear_colour: true

# CP-Net's tables on a CPU, for a folder of a few hundred whole shapes.
kind: ablation
learners:
  cpnet: cpnet_shapes
  with_pfnet_encoder: {preset: cpnet_shapes, sizes: {encoder: pfnet}}
  with_pfnet_decoder: {preset: cpnet_shapes, sizes: {decoder: pfnet}}
  pfnet: {preset: cpnet_shapes, sizes: {encoder: pfnet, decoder: pfnet}}
  pcn: pcn_shapes
emd_points: 512
split: test

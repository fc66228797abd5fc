# CP-Net's tables at full size, on ShapeNet-Part. For its novel categories, set data.novel.
kind: ablation
learners:
  cpnet: cpnet_paper
  with_pfnet_encoder: {preset: cpnet_paper, sizes: {encoder: pfnet}}
  with_pfnet_decoder: {preset: cpnet_paper, sizes: {decoder: pfnet}}
  pfnet: {preset: cpnet_paper, sizes: {encoder: pfnet, decoder: pfnet}}
  grnet: grnet_paper
changes: {data.novel: false}
emd_points: 2048
split: test

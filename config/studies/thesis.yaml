# The thesis's study at full size: 120 models a data set, for a cluster. Run it on Completion3D,
# and on the output of thesis-data.
kind: ensembles
learners:
  foldingnet: foldingnet_paper
  pcn: pcn_paper
  topnet: topnet_paper
  grnet: grnet_paper
  snowflakenet: snowflakenet_paper
  pointr: pointr_paper
members: 10
strategies: [random_initialisation, bagging]
homogeneous: [3, 6, 10]
# All 57, which its percentages and its regression need. [3, 6] gives the 21 that it describes.
heterogeneous: [2, 3, 4, 5, 6]
points: 2048

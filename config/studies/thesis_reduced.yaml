# The thesis's study within an hour of one CPU core, for the output of thesis-data.
kind: ensembles
learners:
  foldingnet: foldingnet_compact
  pcn: pcn_compact
  topnet: topnet_compact
  grnet: grnet_compact
  snowflakenet: snowflakenet_compact
  pointr: pointr_compact
# One save, at the end: the scored split then picks no checkpoint.
changes: {steps: 200, batch: 12, save_every: 200, schedule.warm_up: 15}
members: 3
more_members: {pcn: 10}
strategies: [random_initialisation, bagging]
homogeneous: [3, 6, 10]
heterogeneous: [2, 3, 4, 5, 6]
points: 2048
most: 100
threshold: 0.005

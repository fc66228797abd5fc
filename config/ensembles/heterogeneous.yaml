members: [pcn, topnet]

# Three compact SnowflakeNets from different random weights. Fruit and stem are trussnet's.
members: [snowflakenet, snowflakenet_1, snowflakenet_2]
criterion: consensus
fruit_from: [trussnet_0]

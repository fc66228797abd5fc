# The six learners of the thesis, compact. Fruit and stem are trussnet's.
members: [foldingnet, pcn, topnet, grnet, snowflakenet, pointr]
criterion: consensus
fruit_from: [trussnet_0]

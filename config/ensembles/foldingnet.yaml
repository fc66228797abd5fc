# The compact foldingnet alone. Its fruit and stem are trussnet's.
members: [foldingnet]
fruit_from: [trussnet_0]

# The compact topnet alone. Its fruit and stem are trussnet's.
members: [topnet]
fruit_from: [trussnet_0]

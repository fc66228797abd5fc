# The compact grnet alone. Its fruit and stem are trussnet's.
members: [grnet]
fruit_from: [trussnet_0]

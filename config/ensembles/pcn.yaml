# The compact pcn alone. Its fruit and stem are trussnet's.
members: [pcn]
fruit_from: [trussnet_0]

# The compact pointr alone. Its fruit and stem are trussnet's.
members: [pointr]
fruit_from: [trussnet_0]

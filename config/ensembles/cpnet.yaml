# The compact cpnet alone. Its fruit and stem are trussnet's.
members: [cpnet]
fruit_from: [trussnet_0]

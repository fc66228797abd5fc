# The compact snowflakenet alone. Its fruit and stem are trussnet's.
members: [snowflakenet]
fruit_from: [trussnet_0]

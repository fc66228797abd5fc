# Three trussnets. A member is a shipped name, or a path from this file's folder.
members: [trussnet_0, trussnet_1, trussnet_2]
criterion: parts

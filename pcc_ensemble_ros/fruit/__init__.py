"""Fruit and stem: the trussnets' votes, their agreement and its vetting."""

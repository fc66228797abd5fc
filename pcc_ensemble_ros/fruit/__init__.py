"""Fruit and stem: the trussnets' votes, their agreement, its vetting, and the cut."""

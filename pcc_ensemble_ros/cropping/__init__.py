"""Where the trusses are: the viewpoint, the crops and their normalised views."""

"""From tensors to results: metres, colours, the box, the stem line and the cut."""

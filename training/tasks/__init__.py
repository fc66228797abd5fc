"""Each kind of network's batches and losses."""

"""These modules do a replica's background work: they execute stored runs, and load declared datasets."""

"""Reader for TripleO role, network and environment files."""

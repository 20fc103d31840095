"""Evidence from a reference too short to say how each site varies: noise comes from the pair."""

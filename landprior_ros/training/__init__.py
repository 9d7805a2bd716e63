"""Training of the feature extractor: the only place with torch."""

"""Training a detector's extractor, with its first templates and heads."""

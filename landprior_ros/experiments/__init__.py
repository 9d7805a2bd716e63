"""The multi-view paper's experiments, on cached features."""

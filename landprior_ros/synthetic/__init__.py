"""A rendered street with exact ground truth, for the demo, the tests and rare views."""

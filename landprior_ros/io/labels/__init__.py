"""Label formats, read into one data model."""

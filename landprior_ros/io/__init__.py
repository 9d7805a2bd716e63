"""Label formats, recordings in and results out."""

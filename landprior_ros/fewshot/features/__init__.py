"""What templates look at: the CNN or HOG, behind the one interface that learning uses."""

"""Training a locator of little landmarks (Singh, Hoiem, Forsyth 2016)."""

"""The `landprior` command."""

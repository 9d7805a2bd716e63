"""The model file: its card, its graphs and its sessions."""

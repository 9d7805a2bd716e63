"""The multi-view priors of Pepik, Stark, Gehler and Schiele, and one that goes past them."""

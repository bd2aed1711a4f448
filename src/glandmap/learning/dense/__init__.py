"""The recipe of the dense network."""

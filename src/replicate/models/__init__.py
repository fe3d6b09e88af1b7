"""The networks of both papers, and CMC's memory bank."""

from replicate.models.maps import mnist_network, norb_network

__all__ = ["mnist_network", "norb_network"]

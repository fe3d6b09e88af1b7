"""The real data sets, and the small stand-ins of the ``quick`` profile."""

from replicate.datasets.mnist import load_mnist, mnist_stand_in
from replicate.datasets.norb import load_norb
from replicate.datasets.storage import Dataset
from replicate.datasets.turntable import norb_stand_in

__all__ = ["Dataset", "load_mnist", "load_norb", "mnist_stand_in", "norb_stand_in"]

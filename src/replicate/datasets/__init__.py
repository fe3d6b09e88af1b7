"""The real data sets, and the small stand-ins of the ``quick`` profile."""

from replicate.datasets.mnist import load_mnist, mnist_stand_in
from replicate.datasets.norb import load_norb, norb_stand_in
from replicate.datasets.nyu import load_nyu, nyu_stand_in
from replicate.datasets.stl10 import load_stl10, stl10_stand_in
from replicate.datasets.storage import Dataset
from replicate.datasets.tiny_imagenet import load_tiny_imagenet
from replicate.datasets.ucf101 import load_ucf101

__all__ = [
    "Dataset",
    "load_mnist",
    "load_norb",
    "load_nyu",
    "load_stl10",
    "load_tiny_imagenet",
    "load_ucf101",
    "mnist_stand_in",
    "norb_stand_in",
    "nyu_stand_in",
    "stl10_stand_in",
]

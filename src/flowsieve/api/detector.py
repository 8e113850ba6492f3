"""`train`, `load` and `Detector`."""

from flowsieve.detector.detector import Detector, load
from flowsieve.detector.training import train

__all__ = ["Detector", "load", "train"]

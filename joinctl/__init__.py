"""Puts a machine into a Kubernetes cluster, with its taints, labels and provider ID from the first moment."""

import sys

from joinctl._moved import Finder

__version__ = "0.1.0"

sys.meta_path.append(Finder())

"""YAML and JSON as kubeadm reads and writes them, with the line that each value came from."""

from joinctl.documents.reader import Document, load, parse
from joinctl.documents.writer import dump, dump_all

__all__ = ["Document", "dump", "dump_all", "load", "parse"]

"""The fields and types of Pod, Deployment, DaemonSet, Node and the two component configurations, per release."""

from joinctl.schema.checks import check, fields

__all__ = ["check", "fields"]

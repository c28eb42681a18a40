"""The fields and types of Pod, Deployment, Node, KubeletConfiguration and KubeProxyConfiguration, per release."""

from joinctl.schema.checks import check, fields

__all__ = ["check", "fields"]

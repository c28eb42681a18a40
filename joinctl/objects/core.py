"""The frame of an API object."""

from collections.abc import Mapping
from typing import Any

from joinctl.engine.wants import Json

SYSTEM = "kube-system"


def resource(api_version: str, kind: str, name: str, namespace: str = SYSTEM, **fields: Any) -> Json:
    """An empty `namespace` is for a cluster-wide object. `metadata` among the fields is added to the name."""
    metadata = {"name": name, **({"namespace": namespace} if namespace else {}), **fields.pop("metadata", {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def config_map(name: str, data: Mapping[str, str], namespace: str = SYSTEM, **metadata: Any) -> Json:
    return resource("v1", "ConfigMap", name, namespace, metadata=metadata, data=dict(data))


def describe(body: Json) -> str:
    metadata = body["metadata"]
    return f"{body['kind']} {'/'.join(filter(None, (metadata.get('namespace'), metadata['name'])))}"

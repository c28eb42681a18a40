"""`--provider-id auto`: the ID that each cloud's controller manager would give this machine.

A Node's provider ID cannot be changed, and a controller deletes a Node whose ID it cannot find. So every part is
checked against its format, and where the data does not settle the ID, the answer is an error.
"""

import re
from collections.abc import Callable

from joinctl.cloud.templates import values
from joinctl.engine.wants import Json
from joinctl.errors import InputError, Problem, Source

Values = dict[str, str]

_SOURCE = Source("--provider-id auto")
_NUMBER = r"[1-9][0-9]*"
_UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_AZURE_ID = re.compile(
    r"/subscriptions/([^/]+)/resourceGroups/([^/]+)"
    r"(/providers/Microsoft\.Compute/(?:virtualMachineScaleSets/[^/]+/)?virtualMachines/[^/]+)"
)


def provider_id(data: Json) -> str:
    known = values(data)
    cloud = _cloud(known)
    if cloud == "configdrive":
        cause = "cloud-init read a config drive, which several clouds use, and the firmware does not name the cloud"
        raise _unknown(cause, "openstack:///{instance_id}")
    if cloud not in _CLOUDS:
        cause = (
            f"cloud-init calls this cloud {cloud!r}; "
            "auto knows AWS, Azure, DigitalOcean, GCE, Hetzner, Linode and OpenStack"
        )
        raise _unknown(cause, "mycloud://{instance_id}")
    return _CLOUDS[cloud](known)


def _cloud(known: Values) -> str:
    name = known.get("cloud_name", "unknown").lower()
    if name == "configdrive" and known.get("dmi.sys_vendor") == "DigitalOcean":
        return "digitalocean"
    if name == "configdrive" and known.get("dmi.product_name") in ("OpenStack Nova", "OpenStack Compute"):
        return "openstack"
    return name


def _aws(known: Values) -> str:
    form = "aws:///ZONE/{instance_id}"
    zone = _part(known, "availability_zone", r"[a-z0-9]+(-[a-z0-9]+)+", form)
    return f"aws:///{zone}/{_part(known, 'instance_id', 'i-[0-9a-f]+', form)}"


def _gce(known: Values) -> str:
    """cloud-init fetches neither the project nor the instance's name, but the internal DNS name holds both."""
    form = "gce://PROJECT/{availability_zone}/{local_hostname}"
    zone = _part(known, "availability_zone", r"[a-z0-9]+(-[a-z0-9]+)+", form)
    hostname = known.get("ds.meta_data.local_hostname", "")
    match = re.fullmatch(rf"([a-z0-9-]+)\.(?:{zone}\.)?c\.([a-z0-9-]+)\.internal", hostname)
    if not match:
        cause = (
            f"cloud-init's data on GCE has no project, and the host name {hostname!r} does not give it: "
            "it is a custom one, or that of a domain-scoped project"
        )
        raise _unknown(cause, form)
    return f"gce://{match[2]}/{zone}/{match[1]}"


def _azure(known: Values) -> str:
    """Azure's controller writes the subscription and the resource group in lower case."""
    match = _AZURE_ID.fullmatch(known.get("imds.compute.resourceId", ""))
    if not match:
        form = "azure:///subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Compute/virtualMachines/NAME"
        raise _unknown("cloud-init's data on Azure has no virtual machine's ID in imds.compute.resourceId", form)
    return f"azure:///subscriptions/{match[1].lower()}/resourceGroups/{match[2].lower()}{match[3]}"


def _by_instance_id(prefix: str, pattern: str) -> Callable[[Values], str]:
    return lambda known: prefix + _part(known, "instance_id", pattern, f"{prefix}ID")


# By cloud-init's `cloud_name`.
_CLOUDS: dict[str, Callable[[Values], str]] = {
    "aws": _aws,
    "gce": _gce,
    "azure": _azure,
    "hetzner": _by_instance_id("hcloud://", _NUMBER),
    "akamai": _by_instance_id("linode://", _NUMBER),
    "openstack": _by_instance_id("openstack:///", _UUID),
    "digitalocean": _by_instance_id("digitalocean://", _NUMBER),
}


def _part(known: Values, name: str, pattern: str, form: str) -> str:
    if name not in known:
        raise _unknown(f"cloud-init's instance data has no {name}", form)
    if not re.fullmatch(pattern, known[name]):
        raise _unknown(f"cloud-init's {name}, {known[name]!r}, is not of the form that this cloud uses", form)
    return known[name]


def _unknown(cause: str, form: str) -> InputError:
    fix = f"give the ID or a template, such as --provider-id '{form}'"
    return InputError(Problem(code="ProviderIDUnknown", cause=cause, fix=fix, source=_SOURCE))

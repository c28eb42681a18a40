"""Flags that a component knows, and that still stop it, or quietly cost the cluster something."""

from collections.abc import Iterator

from joinctl.errors import Problem
from joinctl.kubelet.flags import BOOLEANS, Flag
from joinctl.manifests.program import WRITTEN, Program
from joinctl.schema import syntax

_MODES = ("AlwaysAllow", "AlwaysDeny", "ABAC", "Webhook", "RBAC", "Node")
# The API server exits if it has the first without the second, or with it.
_NEEDS = (("oidc-issuer-url", "oidc-client-id"), ("oidc-client-id", "oidc-issuer-url"))
_EXCLUDES = (("authorization-config", "authorization-mode"), ("authentication-config", "oidc-issuer-url"))
# An extra argument replaces the built-in list, which people expect it to add to.
_BUILT_IN = (
    ("enable-admission-plugins", ("NodeRestriction",), "any kubelet may change every Node and pod"),
    ("authorization-mode", ("Node", "AlwaysAllow", "Webhook"), "kubelets are denied what they need"),
    ("authorization-mode", ("RBAC", "AlwaysAllow", "Webhook"), "the cluster's roles grant nothing"),
    ("controllers", ("bootstrapsigner", "bootstrap-signer-controller"), "no node can join with a token"),
)


def check(component: str, program: Program) -> Iterator[Problem]:
    yield from _unmounted(component, program)
    for name, enough, effect in _BUILT_IN:
        items = {item.removeprefix("-") for item in program.items(name)}  # To switch one off is to mean it.
        if (flag := program.flag(name)) and items.isdisjoint(enough):
            cause = f"{component}'s --{name} lacks {enough[0]}, so {effect}"
            yield _problem("DefaultDropped", flag, cause, f"add {enough[0]} to the list", warning=True)
    if component == "kube-apiserver":
        yield from _api_server(program)
    elif component == "kube-controller-manager":
        yield from _node_masks(program)


def service_family(api_server: Program) -> Iterator[Problem]:
    flag, ranges = api_server.flag("advertise-address"), api_server.value("service-cluster-ip-range")
    address, subnet = syntax.address(flag.value if flag else ""), syntax.network(ranges.split(",")[0])
    if api_server.value("endpoint-reconciler-type") == "none" or not (flag and address and subnet):
        return
    if address.version != subnet.version and not (address.is_unspecified or address.is_link_local):
        cause = f"the service subnet {subnet} and the advertised address {address} are of different families"
        fix = f"advertise an IPv{subnet.version} address, or put an IPv{address.version} range first in serviceSubnet"
        yield _problem("AddressFamily", flag, f"the API server would not start: {cause}", fix)


def port(component: str, program: Program) -> Iterator[Problem]:
    """Only a warning, since a proxy on the machine may listen where the probes go."""
    if (flag := program.flag("secure-port")) and program.probe_port() not in ("", flag.value):
        cause = f"{component} gets --secure-port={flag.value}, while its probes use port {program.probe_port()}"
        fix = "remove it, or patch the probes too"
        if component == "kube-apiserver":
            fix = "remove it, and set localAPIEndpoint.bindPort, which the probes and the kubeconfigs follow"
        yield _problem("ProbeMismatch", flag, cause, fix, warning=True)


def _problem(code: str, flag: Flag, cause: str, fix: str, *, warning: bool = False) -> Problem:
    return Problem(code=code, cause=cause, fix=fix, source=flag.source, warning=warning)


def _unmounted(component: str, program: Program) -> Iterator[Problem]:
    """Only warnings, since the file may be in an image of the user's own."""
    for flag, mount in program.paths():
        where = f"{flag.value}, which {component}'s --{flag.name} names"
        if mount is None:
            effect = (
                "what it writes there is lost at each restart" if flag.name in WRITTEN else "its pod cannot read it"
            )
            fix = "set etcd.local.dataDir instead" if flag.name == "data-dir" else "add it to extraVolumes"
            yield _problem("NotMounted", flag, f"no volume mounts {where}, so {effect}", fix, warning=True)
        elif flag.name in WRITTEN and mount.get("readOnly"):
            cause = f"the volume {mount.get('name')} is read-only, and holds {where}"
            yield _problem("NotMounted", flag, cause, "mount that folder for writing", warning=True)


def _api_server(program: Program) -> Iterator[Problem]:
    def refused(flag: Flag, complaint: str, fix: str, code: str = "InvalidArgument") -> Problem:
        return _problem(code, flag, f"the API server would not start: --{flag.name} {complaint}", fix)

    for name, other in _NEEDS:
        if (flag := program.flag(name)) and not program.value(other):
            yield refused(flag, f"is set without --{other}", "give both", "FlagMissing")
    for name, other in _EXCLUDES:
        if (flag := program.flag(name)) and program.value(other):
            yield refused(flag, f"is set with --{other}", "keep one")
    modes = program.items("authorization-mode")
    if (flag := program.flag("authorization-mode")) and len(set(modes).intersection(_MODES)) < len(modes):
        yield refused(flag, "has an unknown mode, or one twice", f"choose from {','.join(_MODES)}, with no spaces")
    if (flag := program.flag("anonymous-auth")) and BOOLEANS.get(flag.value) is False and program.probe_port():
        cause = "with --anonymous-auth=false the API server refuses its own probes, and discovery by token"
        fix = "remove it, and allow only the health paths and cluster-info in an --authentication-config"
        yield _problem("ProbeMismatch", flag, cause, fix, warning=True)


def _node_masks(program: Program) -> Iterator[Problem]:
    switched_off = {"-nodeipam", "-node-ipam-controller"}.intersection(program.items("controllers"))
    if switched_off or not BOOLEANS.get(program.value("allocate-node-cidrs")) or not program.flag("cluster-cidr"):
        return
    families = {"ipv6" if ":" in subnet else "ipv4" for subnet in program.value("cluster-cidr").split(",")}
    given = {
        suffix: flag
        for suffix in ("", "ipv4", "ipv6")
        if (flag := program.flag(f"node-cidr-mask-size-{suffix}".rstrip("-"))) and flag.value != "0"
    }
    for suffix, flag in given.items():
        if suffix not in families if suffix else len(families) > 1 or len(given) > 1:
            cause = f"the controller manager would not start: --{flag.name} does not go with this pod subnet"
            fix = f"use only {' and '.join(f'node-cidr-mask-size-{family}' for family in sorted(families))}"
            yield _problem("NodeMaskMismatch", flag, cause, fix)

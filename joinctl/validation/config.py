"""Checks the documents that one workflow reads. Flags' names and labels are checked later, on the patched values."""

from collections.abc import Sequence
from typing import Literal

from joinctl.config import model
from joinctl.config.kinds import CLUSTER, INIT, JOIN, KUBELET, PROXY, RESET, UPGRADE, fields_of
from joinctl.config.load import Configuration
from joinctl.errors import Problem
from joinctl.kubelet import flags
from joinctl.validation import addresses, cluster, components, credentials, nodes
from joinctl.validation.findings import Findings
from joinctl.validation.ignoring import redundant
from joinctl.versions import Version

Workflow = Literal["init", "join", "reset"]

_PULL_POLICIES = ("Always", "IfNotPresent", "Never")
_UNMOUNT_FLAGS = ("MNT_FORCE", "MNT_DETACH", "MNT_EXPIRE", "UMOUNT_NOFOLLOW")


def check(configuration: Configuration, workflow: Workflow, version: Version) -> list[Problem]:
    """What `configuration.problems` does not hold already."""
    found = Findings(configuration, {"init": INIT, "join": JOIN, "reset": RESET}[workflow])
    if workflow == "reset":
        _check_reset(found, configuration.reset)
        return found.problems
    documents = {KUBELET: configuration.kubelet}
    shared = Findings(configuration, CLUSTER)
    if workflow == "init":
        _check_init(found, configuration.init)
        cluster.check(shared, configuration.cluster, version)
        documents[PROXY] = configuration.proxy
    else:
        _check_join(found, configuration.join)
    problems = found.problems + shared.problems
    for kind, document in documents.items():
        problems += components.check(configuration, kind, document, version) if document else []
    return problems


def check_upgrade(configuration: Configuration) -> list[Problem]:
    found, upgrade = Findings(configuration, UPGRADE), configuration.upgrade
    for name, section in (("apply", upgrade.apply), ("node", upgrade.node)):
        with found.inside(name):
            found.one_of("imagePullPolicy", section.image_pull_policy, _PULL_POLICIES)
    for name in ("apply", "plan", "diff"):
        with found.inside(name):
            cluster.check_version(found, getattr(upgrade, name).kubernetes_version)
    if (upgrade.diff.context_lines or 0) < 0:
        with found.inside("diff"):
            found.add("InvalidValue", "contextLines", "is negative", "write a number such as 3")
    _check_timeouts(found, upgrade.timeouts)
    return [*configuration.upgrade_problems, *found.problems]


def check_discovery_is_complete(configuration: Configuration) -> list[Problem]:
    """What a whole join needs, and a single phase may not."""
    found, discovery = Findings(configuration, JOIN), configuration.join.discovery
    if not (by_token := discovery.bootstrap_token):
        if not discovery.file and found.readable("discovery", "bootstrapToken") and found.readable("discovery", "file"):
            found.add("NoDiscovery", "discovery", "is missing", "add discovery.bootstrapToken or discovery.file")
        return found.problems
    with found.inside("discovery", "bootstrapToken"):
        for field, value in (("apiServerEndpoint", by_token.api_server_endpoint), ("token", by_token.token)):
            if not value:
                found.add("NoDiscovery", field, "is missing", "`joinctl token create --print-join-command` prints it")
        if not by_token.ca_cert_hashes and not by_token.unsafe_skip_ca_verification:
            fix = "add the CA's pin, or accept the risk with unsafeSkipCAVerification: true"
            found.add("NoPin", "caCertHashes", "is missing, so any holder of the token could pose as the cluster", fix)
    return found.problems


def _check_init(found: Findings, init: model.InitConfiguration) -> None:
    credentials.check_bootstrap_tokens(found, init.bootstrap_tokens)
    addresses.check_api_endpoint(found, init.local_api_endpoint)
    _check_node(found, init.node_registration)
    credentials.check_certificate_key(found, init.certificate_key)
    _check_timeouts(found, init.timeouts)


def _check_join(found: Findings, join: model.JoinConfiguration) -> None:
    with found.inside("discovery"):
        credentials.check_discovery(found, join.discovery)
    _check_node(found, join.node_registration)
    if not (join.ca_cert_path.startswith("/") and join.ca_cert_path.endswith(".crt")):
        fix = "write the whole path, ending in .crt"
        found.invalid("InvalidPath", "caCertPath", join.ca_cert_path, "a certificate's absolute path", fix)
    if join.control_plane:
        with found.inside("controlPlane"):
            addresses.check_api_endpoint(found, join.control_plane.local_api_endpoint)
            credentials.check_certificate_key(found, join.control_plane.certificate_key)
    _check_timeouts(found, join.timeouts)


def _check_reset(found: Findings, reset: model.ResetConfiguration) -> None:
    _check_socket(found, reset.cri_socket)
    _check_ignored(found, reset.ignore_preflight_errors)
    _check_timeouts(found, reset.timeouts)
    if reset.certificates_dir:
        found.absolute_path("certificatesDir", reset.certificates_dir)
    with found.inside("unmountFlags"):
        for index, flag in enumerate(reset.unmount_flags):
            found.one_of(index, flag, _UNMOUNT_FLAGS)


def _check_node(found: Findings, node: model.NodeRegistration) -> None:
    with found.inside("nodeRegistration"):
        if node.name:
            found.problems += nodes.check_name(node.name, found.source("name"))
        _check_socket(found, node.cri_socket)
        _check_ignored(found, node.ignore_preflight_errors)
        found.one_of("imagePullPolicy", node.image_pull_policy, _PULL_POLICIES)
        cluster.check_extra_args(found, "kubeletExtraArgs", node.kubelet_extra_args)
        taints = [(taint, index) for index, taint in enumerate(node.taints or ()) if found.readable("taints", index)]
        found.problems += nodes.check_taints((taint, found.source("taints", index)) for taint, index in taints)
        for flag in flags.extra(node.kubelet_extra_args, lambda at: found.source("kubeletExtraArgs", at, "value")):
            if flag.name == "node-ip" and flag.value:
                found.problems += nodes.check_addresses(flag.value, flag.source)
            elif flag.name == "hostname-override" and flag.value:
                found.problems += nodes.check_name(flag.value.strip().lower(), flag.source)


def _check_socket(found: Findings, socket: str) -> None:
    if socket and not socket.startswith("unix://"):
        fix = "write it as unix:///run/containerd/containerd.sock"
        found.invalid("InvalidCRISocket", "criSocket", socket, "a Unix socket", fix)


def _check_ignored(found: Findings, names: Sequence[str]) -> None:
    if redundant(names):
        fix = "give all alone, or only the names"
        found.add("ConflictingFields", "ignorePreflightErrors", "names checks along with all", fix, warning=True)


def _check_timeouts(found: Findings, timeouts: model.Timeouts) -> None:
    with found.inside("timeouts"):
        for key, field in fields_of(model.Timeouts).items():
            if (getattr(timeouts, field.name) or 0) < 0:
                found.add("InvalidValue", key, "is negative", "write a duration such as 4m")

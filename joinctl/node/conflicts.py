"""Where what is installed rules out what is asked. None of these is mended by going on, so each names a way out."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from joinctl.config.layout import Layout
from joinctl.engine.wants import Json
from joinctl.errors import Problem, Source
from joinctl.kubelet import node as nodes
from joinctl.manifests import reading
from joinctl.node import compare
from joinctl.node.installed import Installed
from joinctl.node.plan import NodePlan
from joinctl.node.spec import NodeSpec

RESET_FIRST = "if this machine is to leave its present cluster, run `joinctl reset` first"
UNFINISHED_CHANGE = Problem(
    code="UnfinishedChange",
    cause="a change of this node was cut short",
    fix="run `joinctl rollback` to undo it, or the same apply, upgrade or certs renew to finish it",
)
NOT_A_CONTROL_PLANE = Problem(code="NotAControlPlane", cause="this node is no control plane", fix="run this on one")
GUESSED = Problem(
    code="NoClusterConfig",
    cause="the cluster's configuration cannot be read, and defaults in its place would undo this node's settings",
    fix="give it with --config, or bring the API server back",
)
# Flags that the cluster's data depends on, with the names under which they are asked for.
_LASTING = (
    ("kube-apiserver", "service-cluster-ip-range", "serviceSubnet"),
    ("kube-apiserver", "advertise-address", "the advertised address"),
    ("kube-controller-manager", "cluster-cidr", "podSubnet"),
    ("kube-controller-manager", "cluster-name", "clusterName"),
)


def half_reset(installed: Installed) -> Iterator[Problem]:
    if installed.resetting:
        cause, fix = "a reset of this machine was cut short", "run `joinctl reset` to finish it"
        yield Problem(code="UnfinishedReset", cause=cause, fix=fix)
    elif installed.etcd and installed.is_half_reset:
        cause = "this control plane has run, and its etcd has no data: a reset was cut short, or a disk is missing"
        fix = "mount that disk; or run `joinctl reset`; or, on the only control plane, `joinctl etcd restore FILE`"
        yield Problem(code="UnfinishedReset", cause=cause, fix=fix, source=Source(str(installed.etcd.data_dir)))


def moved(installed: Installed) -> Iterator[Problem]:
    """A control plane whose disk is at another address than the one that it was set up at."""
    if installed.moving:
        new = installed.identity.successor_of(installed.moving[-1])
        cause = f"this control plane's move from {installed.moving[0]} to {installed.moving[-1]} was cut short"
        yield Problem(code="AddressChanged", cause=cause, fix=f"run `{move_command(new)}` to finish it")
        return
    if not (installed.lost_address and installed.etcd and (installed.has_run or "etcd" not in installed.pods)):
        return
    cause = f"this control plane was set up at {installed.lost_address}, and this machine does not have that address"
    if installed.looks_cloned:
        cause += f"; its disk seems to be a copy of {installed.name or 'another machine'}'s"
        fix = "run `joinctl reset`, which leaves the original alone, and set it up anew"
    else:
        loss = "removes its etcd member" if installed.etcd.others() else "deletes the cluster's only copy of its data"
        fix = f"give it that address back; or run `joinctl reset`, which {loss}, and set it up anew"
        if installed.can_move:
            fix = f"run `{move_command(installed.identity.successor_of(installed.lost_address))}`; or {fix}"
    yield Problem(code="AddressChanged", cause=cause, fix=fix)


def move_command(address: str) -> str:
    return f"joinctl apply --apiserver-advertise-address {address}"


def of_machine(installed: Installed) -> Iterator[Problem]:
    """What is wrong whatever is asked, for doctor. Each would also cause the later ones, so only the first counts."""
    changing = [replace(UNFINISHED_CHANGE, warning=True)] if installed.changing else []
    borrowed = [_not_its_own(installed)] if installed.kubelet_user and not installed.name else []
    found = (half_reset(installed), moved(installed), _renamed(installed), _unfinished(installed), borrowed, changing)
    return islice(chain(*found), 1)


def _renamed(installed: Installed) -> Iterator[Problem]:
    if installed.is_renamed:
        name, host = installed.name, installed.identity.hostname
        cause = f"this machine's disk has joined as {name}, and its kubelet now calls itself {host}"
        fix = f"if the disk is a copy, run `joinctl reset` and join again; if not, name the host {name} again"
        yield Problem(code="OtherNode", cause=cause, fix=fix)


def _unfinished(installed: Installed) -> Iterator[Problem]:
    if workflow := installed.unfinished or ("join" if installed.is_bootstrapping else ""):
        cause = f"`{workflow}` was begun on this machine, and was cut short or is still running"
        way_out = "" if workflow.startswith("etcd ") else ", or `joinctl reset` to give it up"  # That deletes the data.
        fix = f"run joinctl {workflow} with the same arguments to finish it{way_out}"
        yield Problem(code="UnfinishedRun", cause=cause, fix=fix, warning=True)


def not_set_up(installed: Installed) -> Iterator[Problem]:
    """For the commands that change a running node."""
    if installed.unfinished:
        yield from (replace(problem, warning=False) for problem in _unfinished(installed))
    elif not installed.name and installed.has_kubelet_files and (installed.kubelet_user or installed.kubelet_has_run):
        yield _not_its_own(installed)
    elif not (installed.name and (installed.has_kubelet_files or installed.kubelet_has_run)):
        cause, fix = "this machine is not a node of any cluster", "run this on a node, or `joinctl join` first"
        yield Problem(code="NotANode", cause=cause, fix=fix)


def not_stored(config_map: str) -> Problem:
    """For `kubeadm-config` or `kubelet-config`, while an API server answers."""
    cause = f"the ConfigMap kube-system/{config_map} is missing or empty, or these credentials may not read it"
    fix = (
        f"on a control plane, run `joinctl init phase upload-config {config_map.removesuffix('-config')}`; "
        "add --config with the cluster's configuration, unless that node remembers it"
    )
    return Problem(code="NoClusterConfig", cause=cause, fix=fix)


def _not_its_own(installed: Installed) -> Problem:
    name, user = installed.issued_name or "NAME", installed.kubelet_user
    cause = f"it logs in as {user}, and not as this node" if user else "it is missing, or has no client certificate"
    fix = (
        f"replace it by what `joinctl kubeconfig user --org system:nodes --client-name system:node:{name}` prints on a "
        "control plane, and run `joinctl certs renew kubelet.conf`"
    )
    return Problem(code="KubeletCredentials", cause=cause, fix=fix, source=Source(str(Layout().kubeconfig("kubelet"))))


def copied(installed: Installed, node: Json | None) -> Iterator[Problem]:
    yield from _renamed(installed)
    if node and nodes.is_reporting(node) and not installed.identity.is_behind(node):
        cause = f"this disk has joined as {installed.name}, and that Node is alive on another machine"
        yield Problem(code="NodeInUse", cause=cause, fix="run `joinctl reset`, and join under another name")


def other_node(installed: Installed, name: str, source: Source) -> Iterator[Problem]:
    if installed.credentials("kubelet") and installed.name not in ("", name):
        cause = f"this machine's disk has joined as {installed.name}, and cannot also be {name}"
        fix = f"to join it as {name}, run `joinctl reset` first"
        same = "" if installed.looks_cloned else f"; if it still is that node, give --node-name {installed.name}"
        yield Problem(code="OtherNode", cause=cause, fix=fix + same, source=source)


def other_role(installed: Installed, spec: NodeSpec) -> Iterator[Problem]:
    is_worker = installed.has_kubelet_files and installed.kubelet_has_run and not installed.is_control_plane
    if installed.unfinished not in ("", spec.workflow):
        cause = f"`{installed.unfinished}` was begun on this machine, and has not finished"
    elif installed.is_control_plane and not spec.control_plane:
        cause = "this machine is set up as a control plane, or was about to be"
    elif is_worker and spec.control_plane:
        cause = "this machine has joined as a worker"
    else:
        return
    yield Problem(code="OtherRole", cause=cause, fix="to change its role, run `joinctl reset` first")


def signing_keys(installed: Installed, spec: NodeSpec) -> Iterator[Problem]:
    if installed.has_signing_keys and not spec.control_plane:
        cause, fix = "a worker must not hold the keys of the cluster's CA", "run `joinctl reset`, which deletes them"
        yield Problem(code="OtherRole", cause=cause, fix=fix, source=Source(str(installed.certificates_dir)))


def other_settings(installed: Installed, plan: NodePlan) -> Iterator[Problem]:
    """For finishing what an earlier try began. Until a component can have run, only the name is settled."""
    pairs = {"the node's name": (installed.name or plan.name, plan.name)}
    if installed.etcd and "etcd" in plan.pods and (installed.has_kubelet_files or installed.etcd.has_data):
        planned = compare.member_of(plan)
        pairs["etcd's data directory"] = (str(installed.etcd.data_dir), str(planned.data_dir))
        pairs["etcd's peer URL"] = (installed.etcd.peer_url, planned.peer_url)
    if plan.spec.workflow == "init" and (installed.has_run or installed.has_kubelet_files):
        for pod, flag, name in (entry for entry in _LASTING if installed.pods.get(entry[0])):
            pairs[name] = (reading.flag(installed.pods[pod], pod, flag), reading.flag(plan.pods[pod], pod, flag))
        if "kube-apiserver" in installed.pods:
            pairs["etcd"] = ("local" if installed.etcd else "external", "local" if "etcd" in plan.pods else "external")
        if (admin := installed.kubeconfigs.get("admin")) and not plan.host.external_ca:
            pairs["the endpoint"] = (admin.server, plan.cp.shared_url)
    yield from other_cluster(pairs, "this machine was set up with other settings")


def other_cluster(pairs: dict[str, tuple[str, str]], lead: str) -> Iterator[Problem]:
    """`pairs` has, for each setting, what there is and what is asked."""
    found = [
        f"{name} is {has or 'unset'}, not {asked or 'unset'}" for name, (has, asked) in pairs.items() if has != asked
    ]
    if found:
        fix = f"give the same as the first time; {RESET_FIRST}"
        yield Problem(code="OtherCluster", cause=f"{lead}: {'; '.join(found)}", fix=fix)

"""Works out the spec whose plan equals what is installed."""

from collections.abc import Collection
from dataclasses import replace

from joinctl.config.control_plane import COMPONENTS
from joinctl.config.layout import Layout
from joinctl.config.model import NodeRegistration
from joinctl.engine.wants import Json, Reader, parsed
from joinctl.errors import InputError, Problem, Source
from joinctl.kubelet import flags, identity
from joinctl.kubelet import node as nodes
from joinctl.kubelet.flags import Flag
from joinctl.manifests import reading
from joinctl.node import adopted, compare, merging
from joinctl.node.adopted import KUBELET_FLAGS, Adopted, as_command
from joinctl.node.facts import HostFacts
from joinctl.node.installed import Installed
from joinctl.node.plan import EtcdMembers, NodePlan, targets
from joinctl.node.plan import plan as make_plan
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import NodeSpec, Workflow

# joinctl writes these last, from the node's identity and its socket.
OWN_FIELDS = (*compare.FIRST_FIELDS, "containerRuntimeEndpoint")


def spec_of(installed: Installed, layout: Layout, read: Reader, node: Json | None) -> NodeSpec:
    """For a node that remembers nothing: its role, name, address and identity, as its files and its Node have them."""
    config, command = _kubelet(layout, read)
    instance = parsed(read(layout.instance_config) or b"")
    sockets = [each.get("containerRuntimeEndpoint") for each in (instance, config) if isinstance(each, dict)]
    socket = flags.last(command, "container-runtime-endpoint") or next(filter(None, sockets), "")
    claims = [identity.Claim.of_flag(flag.name, flag.value, None) for flag in command]
    taints = [
        *identity.taints_in(config.get("registerWithTaints")),
        *(each for claim in claims for each in claim.taints),
    ]
    source, role = Source(str(layout.kubelet)), identity.CONTROL_PLANE_TAINT
    asked = [
        *(("register-with-taints", str(taint)) for taint in identity.united(taints) if taint != role),
        *(("node-labels", f"{key}={value}") for claim in claims for key, value in claim.labels.items()),
        # One that the Node lacks came from the cluster's ConfigMap, and is another machine's.
        *(
            ("provider-id", given)
            for given in {config.get("providerID")}
            if node and given == nodes.provider_id_of(node)
        ),
    ]
    tainted = not node or role in (*taints, *nodes.taints_of(node))
    return NodeSpec(
        workflow=workflow_of(installed),
        control_plane=installed.is_control_plane,
        registration=NodeRegistration(
            name=installed.name, cri_socket=socket, taints=None if tainted or not installed.is_control_plane else ()
        ),
        endpoint=installed.endpoint,
        flags=tuple(Flag(name, value, source) for name, value in asked if value),
    )


def workflow_of(installed: Installed) -> Workflow:
    """Which of a file's documents is about this node."""
    if installed.remembered:
        return installed.remembered.spec.workflow
    first = "super-admin" in installed.kubeconfigs or bool(installed.etcd and not installed.etcd.joined)
    return "init" if installed.is_control_plane and first else "join"


def proxy_environment(installed: Installed) -> dict[str, str]:
    """The proxy variables that all the pods have, from the shell that set this node up."""
    containers = (reading.container(installed.pods.get(name, {}), name) for name in COMPONENTS)
    common = set.intersection(
        *({(each["name"], each.get("value")) for each in own.get("env") or []} for own in containers)
    )
    return {name: value for name, value in sorted(common) if name.lower().endswith("_proxy") and value}


def edits(plan: NodePlan, read: Reader, node: Json | None) -> Adopted:
    """All in which the machine differs from `plan`, which must hold no adopted edit itself."""
    found = file_edits(plan, read, [*plan.pods, "kubeletconfiguration", KUBELET_FLAGS])
    return {**found, **_differing(plan, {"node": nodes.with_labels_of(targets(plan)["node"], node)} if node else {})}


def file_edits(plan: NodePlan, read: Reader, chosen: Collection[str]) -> Adopted:
    """The same for the files of the `chosen` patch targets."""
    config, command = _kubelet(plan.host.layout, read)
    found = {name: _pod(plan, name, read) for name in plan.pods if name in chosen}
    found["kubeletconfiguration"] = {key: value for key, value in config.items() if key not in OWN_FIELDS} | {
        key: value for key, value in targets(plan)["kubeletconfiguration"].items() if key in OWN_FIELDS
    }
    ours = [flag for flag in plan.kubelet.flags if flag.name in compare.IDLE_FLAGS]
    found[KUBELET_FLAGS] = as_command([*ours, *(flag for flag in command if flag.name not in compare.IDLE_FLAGS)])
    return _differing(plan, {name: value for name, value in found.items() if name in chosen})


def still_edits(spec: NodeSpec, settings: ClusterSettings, host: HostFacts, members: EtcdMembers) -> Adopted:
    """The adopted edits of `spec` that neither its configuration, its patches nor `settings` have come to ask for."""
    base = make_plan(replace(spec, adopted={}), settings, host, members) if spec.adopted else None
    return adopted.left(spec.adopted, targets(base)) if base and not base.failures else spec.adopted


def adopting(plan: NodePlan, read: Reader, node: Json | None) -> NodeSpec:
    return replace(plan.spec, adopted=edits(plan, read, node))


def _differing(plan: NodePlan, found: dict[str, Json]) -> Adopted:
    planned = targets(plan)
    differing = (name for name in found if merging.meaning(planned[name]) != merging.meaning(found[name]))
    return {name: (planned[name], found[name]) for name in differing}


def _kubelet(layout: Layout, read: Reader) -> tuple[Json, list[Flag]]:
    config = parsed(read(layout.kubelet_config) or b"")
    return config if isinstance(config, dict) else {}, flags.in_env_file(read(layout.kubelet_flags) or b"")


def _pod(plan: NodePlan, name: str, read: Reader) -> Json:
    path = plan.host.layout.manifest(name)
    pod = compare.pod_from(read(path) or b"", plan.cp.cluster.version)
    if not reading.container(pod or {}, name):
        cause = f"it is missing, or is no pod with a container {name}"
        fix = "put it back, or run `joinctl apply --overwrite`"
        raise InputError(Problem(code="HandEdit", cause=cause, fix=fix, source=Source(str(path))))
    return pod or {}

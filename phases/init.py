"""The phases of `joinctl init`."""

from collections.abc import Callable

from joinctl.graph import Condition, Phase, Workflow
from joinctl.machine import COMPONENTS
from joinctl.phases import (
    addons,
    agentless_files,
    agentless_preflight,
    agentless_processes,
    control_plane_files,
    first_node,
    init_preflight,
    kubelet_config,
    mark_control_plane,
    show_join_command,
    uploads,
    wait_control_plane,
)
from joinctl.phases.agentless_run import AgentlessRun
from joinctl.phases.init_run import InitRun
from joinctl.pki.certificates import CATALOG

NODE = Condition[InitRun]("unless --disable-agent is given", lambda run: run.has_node)
# A script for kubeadm that skips these expects no Node, and cannot know to skip the phases that kubeadm lacks.
REGISTERED = Condition[InitRun](
    "unless --disable-agent is given, or mark-control-plane is skipped along with register or wait-control-plane",
    lambda run: (
        run.has_node and not ("mark-control-plane" in run.skipped and run.skipped & {"register", "wait-control-plane"})
    ),
)
STACKED_ETCD = Condition[InitRun]("with stacked etcd", lambda run: run.cluster.etcd.stacked is not None)
_KUBECONFIGS = ("admin", "super-admin", "kubelet", "controller-manager", "scheduler")
_NODE_IS_WHOLE = ("complete-node", "mark-control-plane")


def _either(
    usual: Callable[[InitRun], None] = lambda _: None, *, agentless: Callable[[AgentlessRun], None]
) -> Callable[[InitRun], None]:
    """A step that is done another way with --disable-agent."""
    return lambda run: agentless(run) if isinstance(run, AgentlessRun) else usual(run)


_FILES: tuple[Phase[InitRun], ...] = (
    *(
        Phase(
            name=f"certs/{name}",
            help=spec.help,
            run=_either(control_plane_files.certificate(name), agentless=agentless_files.certificate(name)),
            after=(f"certs/{spec.issuer}" if spec.issuer else "preflight",),
            when=STACKED_ETCD if spec.etcd else None,
        )
        for name, spec in CATALOG.items()
    ),
    Phase(
        name="certs/sa",
        help="The key pair that signs service account tokens",
        run=control_plane_files.service_account_key,
        after=("preflight",),
    ),
    *(
        Phase(
            name=f"kubeconfig/{name}",
            help=f"Write {name}.conf",
            run=_either(control_plane_files.kubeconfig(name), agentless=agentless_files.credentials(name)),
            after=("certs/ca",),
            when=NODE if name == "kubelet" else None,
        )
        for name in _KUBECONFIGS
    ),
    Phase(
        name="etcd/local",
        help="Write the static pod of a new, single etcd member",
        run=control_plane_files.first_etcd_member,
        after=("certs",),
        when=STACKED_ETCD,
    ),
    *(
        Phase[InitRun](
            name=f"control-plane/{component.removeprefix('kube-')}",
            help=f"Write the static pod of {component}, with patches",
            run=control_plane_files.manifest(component),
            after=("certs", "kubeconfig"),
        )
        for component in COMPONENTS
    ),
)

INIT = Workflow[InitRun](
    name="init",
    phases=(
        Phase(
            name="preflight",
            help="Check this machine and pull images",
            run=_either(init_preflight.check, agentless=agentless_preflight.check),
        ),
        *_FILES,
        Phase(
            name="kubelet-config",
            help="Write the kubelet's files, with patches and this node's taints",
            run=kubelet_config.write,
            after=("etcd", "control-plane"),
            when=NODE,
        ),
        Phase(
            name="register",
            help="Start the kubelet, which starts the control plane",
            run=first_node.start_kubelet,
            after=("kubelet-config",),
            when=NODE,
        ),
        Phase(
            name="start-processes",
            help="With --disable-agent, start the components as host processes",
            run=_either(agentless=agentless_processes.start),
            after=("etcd", "control-plane"),
            when=Condition("with --disable-agent", lambda run: not run.has_node),
        ),
        Phase(
            name="wait-control-plane",
            help="Wait until this machine's components are healthy",
            run=_either(wait_control_plane.wait, agentless=agentless_processes.wait),
            after=("register", "start-processes"),
        ),
        Phase(
            name="complete-node",
            help="Give the Node all its labels and annotations",
            run=first_node.complete_node,
            after=("wait-control-plane",),
            when=REGISTERED,
        ),
        Phase(
            name="upload-config/kubeadm",
            help="Store the ClusterConfiguration",
            run=uploads.cluster_configuration,
            after=("wait-control-plane",),
        ),
        Phase(
            name="upload-config/kubelet",
            help="Store the kubelet configuration that all nodes share",
            run=uploads.kubelet_configuration,
            after=("wait-control-plane",),
        ),
        Phase(
            name="upload-certs",
            help="Store the shared certificates, encrypted, for two hours",
            run=uploads.certificates,
            after=("wait-control-plane",),
            when=Condition("with --upload-certs", lambda run: run.upload_certs),
        ),
        Phase(
            name="mark-control-plane",
            help="Add the control-plane labels and taints where missing",
            run=mark_control_plane.mark,
            after=("complete-node",),
            when=NODE,
        ),
        Phase(
            name="bootstrap-token",
            help="Create the tokens and rights with which nodes join",
            run=uploads.bootstrap_tokens,
            after=("upload-config", "upload-certs", *_NODE_IS_WHOLE),
        ),
        Phase(
            name="kubelet-wait-bootstrap",
            help="Wait for the kubelet to report, and check the Node again",
            run=first_node.confirm,
            after=_NODE_IS_WHOLE,
            when=REGISTERED,
        ),
        Phase(
            name="kubelet-finalize/enable-client-cert-rotation",
            help="Point kubelet.conf at the certificate that rotates",
            run=first_node.enable_rotation,
            after=("kubelet-wait-bootstrap",),
            when=NODE,
        ),
        Phase(
            name="addon/coredns",
            help="Install CoreDNS",
            run=addons.dns,
            after=_NODE_IS_WHOLE,
            when=Condition("unless dns.disabled is set", lambda run: not run.cluster.dns.disabled),
        ),
        Phase(
            name="addon/kube-proxy",
            help="Install kube-proxy",
            run=addons.proxy,
            after=("addon/coredns",),
            when=Condition("unless proxy.disabled is set", lambda run: not run.cluster.proxy.disabled),
        ),
        Phase(
            name="show-join-command",
            help="Print the commands that join further nodes",
            run=_either(show_join_command.show, agentless=agentless_processes.show),
            after=("bootstrap-token", "kubelet-finalize", "addon"),
        ),
    ),
    aliases={
        "kubelet-start": ("kubelet-config", "register"),
        "kubelet-finalize/experimental-cert-rotation": ("kubelet-finalize/enable-client-cert-rotation",),
    },
)

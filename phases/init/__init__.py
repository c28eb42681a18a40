"""The phases of `joinctl init`."""

from collections.abc import Callable

from joinctl.config.control_plane import COMPONENTS
from joinctl.engine.graph import Condition, Phase, Workflow
from joinctl.errors import Problem
from joinctl.node import compare
from joinctl.phases.common.kubelet import HAS_EXTRA_PODS
from joinctl.phases.init import addons, encryption, first_node, show_join_command
from joinctl.phases.init.run import InitRun
from joinctl.pki.certificates import CATALOG

NODE = Condition[InitRun]("unless --disable-agent is given", lambda run: run.has_node)
# A script for kubeadm that skips these expects no Node, and cannot know to skip the phases that kubeadm lacks.
REGISTERED = Condition[InitRun](
    "unless --disable-agent is given, or mark-control-plane is skipped along with register or wait-control-plane",
    lambda run: run.has_node and (run.spec.marked or not run.selection.skipped & {"register", "wait-control-plane"}),
)
STACKED_ETCD = Condition[InitRun]("with stacked etcd", lambda run: run.settings.configuration.etcd.stacked is not None)
_KUBECONFIGS = ("admin", "super-admin", "kubelet", "controller-manager", "scheduler")
_NODE_IS_WHOLE = ("complete-node", "mark-control-plane")


def _write(part: str) -> Callable[[InitRun], None]:
    return lambda run: run.files.write(part)


def _downgrades(run: InitRun) -> list[Problem]:
    return list(compare.downgrades(run.plan, run.installed, ["kube-apiserver"]))


_FILES: tuple[Phase[InitRun], ...] = (
    *(
        Phase(
            name=f"certs/{name}",
            help=spec.help,
            run=_write(f"certs/{name}"),
            after=(f"certs/{spec.issuer}" if spec.issuer else "preflight",),
            when=STACKED_ETCD if spec.etcd else None,
        )
        for name, spec in CATALOG.items()
    ),
    Phase(
        name="certs/sa",
        help="The key pair that signs service account tokens",
        run=_write("certs/sa"),
        after=("preflight",),
    ),
    Phase(
        name="certs/encryption",
        help="The key that encrypts Secrets in etcd",
        run=lambda run: encryption.write_key(run.plan.cp.cluster, run.changes, run.machine.clock.now()),
        after=("preflight",),
        when=Condition("with --encrypt-secrets", lambda run: run.options.encrypt_secrets),
    ),
    *(
        Phase(
            name=f"kubeconfig/{name}",
            help=f"Write {name}.conf",
            run=_write(f"kubeconfig/{name}"),
            after=("certs/ca",),
            when=NODE if name == "kubelet" else None,
        )
        for name in _KUBECONFIGS
    ),
    Phase(
        name="etcd/local",
        help="Write the static pod of a new, single etcd member",
        run=_write("etcd"),
        after=("certs",),
        when=STACKED_ETCD,
    ),
    *(
        Phase[InitRun](
            name=f"control-plane/{component.removeprefix('kube-')}",
            help=f"Write the static pod of {component}, with patches",
            run=_write(component),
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
            run=lambda run: run.components.check(),
        ),
        *_FILES,
        Phase(
            name="kubelet-config",
            help="Write the kubelet's files, with patches and this node's taints",
            run=lambda run: first_node.write_kubelet_files(run.files),
            after=("etcd", "control-plane"),
            when=NODE,
        ),
        Phase(
            name="register",
            help="Start the kubelet, which starts the control plane",
            run=lambda run: run.components.start(),
            after=("kubelet-config",),
            when=NODE,
        ),
        Phase(
            name="start-processes",
            help="With --disable-agent, start the components as host processes",
            run=lambda run: run.components.start(),
            after=("etcd", "control-plane"),
            when=Condition("with --disable-agent", lambda run: not run.has_node),
        ),
        Phase(
            name="wait-control-plane",
            help="Wait until this machine's components are healthy",
            run=lambda run: run.components.wait(),
            after=("register", "start-processes"),
        ),
        Phase(
            name="complete-node",
            help="Give the Node all its labels and annotations",
            run=lambda run: first_node.complete_node(run.plan, run.node_object, run.changes),
            after=("wait-control-plane",),
            when=REGISTERED,
        ),
        Phase(
            name="upload-config/kubeadm",
            help="Store the ClusterConfiguration",
            run=lambda run: run.uploads.cluster_configuration(_downgrades(run)),
            after=("wait-control-plane",),
        ),
        Phase(
            name="upload-config/kubelet",
            help="Store the kubelet configuration that all nodes share",
            run=lambda run: run.uploads.kubelet_configuration(
                run.node_object if run.has_node and not run.selection.whole else None
            ),
            after=("wait-control-plane",),
        ),
        Phase(
            name="upload-certs",
            help="Store the shared certificates, encrypted, for two hours",
            run=lambda run: run.uploads.certificates(),
            after=("wait-control-plane",),
            when=Condition("with --upload-certs", lambda run: run.options.upload_certs),
        ),
        Phase(
            name="mark-control-plane",
            help="Add the control-plane labels and taints where missing",
            run=lambda run: run.node_object.mark(born_marked=run.selection.whole),
            after=("complete-node",),
            when=NODE,
        ),
        Phase(
            name="bootstrap-token",
            help="Create the tokens and rights with which nodes join",
            run=lambda run: run.uploads.bootstrap_tokens(),
            after=("upload-config", "upload-certs", *_NODE_IS_WHOLE),
        ),
        Phase(
            name="kubelet-wait-bootstrap",
            help="Wait for the kubelet to report, and check the Node again",
            run=lambda run: first_node.confirm(run.plan, run.node_object, run.kubelet),
            after=_NODE_IS_WHOLE,
            when=REGISTERED,
        ),
        Phase(
            name="kubelet-finalize/enable-client-cert-rotation",
            help="Point kubelet.conf at the certificate that rotates",
            run=lambda run: first_node.enable_rotation(run.plan, run.changes),
            after=("kubelet-wait-bootstrap",),
            when=NODE,
        ),
        Phase(
            name="addon/coredns",
            help="Install CoreDNS",
            run=lambda run: addons.dns(run.uploads, _downgrades(run)),
            after=_NODE_IS_WHOLE,
            when=Condition("unless dns.disabled is set", lambda run: not run.settings.configuration.dns.disabled),
        ),
        Phase(
            name="addon/kube-proxy",
            help="Install kube-proxy",
            run=lambda run: addons.proxy(run.uploads, _downgrades(run)),
            after=("addon/coredns",),
            when=Condition("unless proxy.disabled is set", lambda run: not run.settings.configuration.proxy.disabled),
        ),
        Phase(
            name="wait-static-pods",
            help="Wait until the patch folder's extra static pods run",
            run=lambda run: run.kubelet.wait_for_extra_pods(run.plan.extra_pods),
            after=_NODE_IS_WHOLE,
            when=HAS_EXTRA_PODS,
        ),
        Phase(
            name="show-join-command",
            help="Print the commands that join further nodes",
            run=lambda run: show_join_command.show(run.uploads, run.components, run.selection),
            after=("bootstrap-token", "kubelet-finalize", "addon", "wait-static-pods"),
        ),
    ),
    aliases={
        "kubelet-start": ("kubelet-config", "register"),
        "kubelet-finalize/experimental-cert-rotation": ("kubelet-finalize/enable-client-cert-rotation",),
    },
)

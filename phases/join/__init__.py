"""The phases of `joinctl join`."""

from joinctl.engine.graph import Condition, Phase, Workflow
from joinctl.node.plan import KUBELET
from joinctl.phases.common.kubelet import HAS_EXTRA_PODS
from joinctl.phases.join import etcd_check, etcd_join, preflight, prepare, register
from joinctl.phases.join.run import JoinRun

CONTROL_PLANE = Condition[JoinRun]("on a control plane", lambda run: run.spec.control_plane)
STACKED_ETCD = Condition[JoinRun](
    "on a control plane with stacked etcd",
    lambda run: run.spec.control_plane and run.settings.configuration.etcd.stacked is not None,
)

JOIN = Workflow[JoinRun](
    name="join",
    phases=(
        Phase(
            name="preflight",
            help="Find the cluster, check this machine and pull images",
            run=lambda run: preflight.check(run.preflight, run.cluster, lambda: run.plan, lambda: run.kubelet),
        ),
        Phase(
            name="control-plane-prepare/download-certs",
            help="Fetch the shared certificates and files with the certificate key",
            run=lambda run: prepare.download(run.cluster, run.selection, lambda: run.plan),
            after=("preflight",),
            when=CONTROL_PLANE,
        ),
        Phase(
            name="control-plane-prepare/certs",
            help="Issue this control plane's own certificates",
            run=lambda run: prepare.issue(run.files, "certs", run.plan.certificates),
            after=("control-plane-prepare/download-certs",),
            when=CONTROL_PLANE,
        ),
        Phase(
            name="control-plane-prepare/kubeconfig",
            help="Write the admin, controller manager and scheduler kubeconfigs",
            run=lambda run: prepare.issue(run.files, "kubeconfig", run.plan.kubeconfigs),
            after=("control-plane-prepare/download-certs",),
            when=CONTROL_PLANE,
        ),
        Phase(
            name="control-plane-prepare/control-plane",
            help="Write the static pods, with patches",
            run=lambda run: prepare.write_pods(run.cluster, run.files, run.planned()),
            after=("control-plane-prepare/certs", "control-plane-prepare/kubeconfig"),
            when=CONTROL_PLANE,
        ),
        Phase(
            name="check-etcd",
            help="Check that etcd can take another member",
            run=lambda run: etcd_check.check_etcd(run.joiner, run.preflight),
            after=("control-plane-prepare/certs", "control-plane-prepare/kubeconfig"),
            when=STACKED_ETCD,
        ),
        Phase(
            name="kubelet-config",
            help="Write the kubelet's files, with patches and this node's taints",
            run=lambda run: run.files.write(KUBELET),
            after=("control-plane-prepare", "check-etcd"),
        ),
        Phase(
            name="register",
            help="Create the Node with its taints and labels, then start the kubelet",
            run=lambda run: register.register(run.plan, run.cluster, run.node_object, run.kubelet, run.unfinished),
            after=("kubelet-config",),
        ),
        Phase(
            name="etcd-join",
            help="Add this machine to etcd as a learner, then promote it",
            run=lambda run: etcd_join.join_etcd(run.joiner, run.files, run.unfinished, run.kubelet),
            after=("register",),
            when=STACKED_ETCD,
        ),
        Phase(
            name="mark-control-plane",
            help="Add the control-plane labels and taints where missing",
            run=lambda run: run.node_object.mark(born_marked=run.selection.whole),
            after=("etcd-join",),
            when=CONTROL_PLANE,
        ),
        Phase(
            name="wait-control-plane",
            help="Wait until this machine's components are healthy",
            run=lambda run: run.kubelet.wait_for_control_plane("control-plane-prepare control-plane"),
            after=("etcd-join",),
            when=CONTROL_PLANE,
        ),
        Phase(
            name="kubelet-wait-bootstrap",
            help="Wait for the kubelet to report, and check the Node again",
            run=lambda run: register.confirm(run.spec, run.node_object, run.kubelet, run.report),
            after=("mark-control-plane", "wait-control-plane"),
        ),
        Phase(
            name="wait-static-pods",
            help="Wait until the patch folder's extra static pods run",
            run=lambda run: run.kubelet.wait_for_extra_pods(run.plan.extra_pods),
            after=("register", "wait-control-plane"),
            when=HAS_EXTRA_PODS,
        ),
    ),
    aliases={
        "kubelet-start": ("kubelet-config", "register"),
        "control-plane-join/etcd": ("etcd-join",),
        "control-plane-join/mark-control-plane": ("mark-control-plane",),
    },
)

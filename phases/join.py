"""The phases of `joinctl join`."""

from joinctl.graph import Condition, Phase, Workflow
from joinctl.phases import (
    control_plane_files,
    etcd_check,
    etcd_join,
    join_preflight,
    kubelet_config,
    mark_control_plane,
    register,
    wait_control_plane,
)
from joinctl.phases.join_run import JoinRun

CONTROL_PLANE = Condition[JoinRun]("on a control plane", lambda run: run.control_plane)
STACKED_ETCD = Condition[JoinRun](
    "on a control plane with stacked etcd", lambda run: run.control_plane and run.cluster.etcd.stacked is not None
)

JOIN = Workflow[JoinRun](
    name="join",
    phases=(
        Phase(name="preflight", help="Find the cluster, check this machine and pull images", run=join_preflight.check),
        Phase(
            name="control-plane-prepare/download-certs",
            help="Fetch the shared certificates with the certificate key",
            run=control_plane_files.download_certificates,
            after=("preflight",),
            when=CONTROL_PLANE,
        ),
        Phase(
            name="control-plane-prepare/certs",
            help="Issue this control plane's own certificates",
            run=control_plane_files.joining_certificates,
            after=("control-plane-prepare/download-certs",),
            when=CONTROL_PLANE,
        ),
        Phase(
            name="control-plane-prepare/kubeconfig",
            help="Write the admin, controller manager and scheduler kubeconfigs",
            run=control_plane_files.joining_kubeconfigs,
            after=("control-plane-prepare/download-certs",),
            when=CONTROL_PLANE,
        ),
        Phase(
            name="control-plane-prepare/control-plane",
            help="Write the static pods, with patches",
            run=control_plane_files.joining_manifests,
            after=("control-plane-prepare/certs", "control-plane-prepare/kubeconfig"),
            when=CONTROL_PLANE,
        ),
        Phase(
            name="check-etcd",
            help="Check that etcd can take another member",
            run=etcd_check.check_etcd,
            after=("control-plane-prepare/certs", "control-plane-prepare/kubeconfig"),
            when=STACKED_ETCD,
        ),
        Phase(
            name="kubelet-config",
            help="Write the kubelet's files, with patches and this node's taints",
            run=kubelet_config.write,
            after=("control-plane-prepare", "check-etcd"),
        ),
        Phase(
            name="register",
            help="Create the Node with its taints and labels, then start the kubelet",
            run=register.register,
            after=("kubelet-config",),
        ),
        Phase(
            name="etcd-join",
            help="Add this machine to etcd as a learner, then promote it",
            run=etcd_join.join_etcd,
            after=("register",),
            when=STACKED_ETCD,
        ),
        Phase(
            name="mark-control-plane",
            help="Add the control-plane labels and taints where missing",
            run=mark_control_plane.mark,
            after=("etcd-join",),
            when=CONTROL_PLANE,
        ),
        Phase(
            name="wait-control-plane",
            help="Wait until this machine's components are healthy",
            run=wait_control_plane.wait,
            after=("etcd-join",),
            when=CONTROL_PLANE,
        ),
        Phase(
            name="kubelet-wait-bootstrap",
            help="Wait for the kubelet to report, and check the Node again",
            run=register.confirm,
            after=("mark-control-plane", "wait-control-plane"),
        ),
    ),
    aliases={
        "kubelet-start": ("kubelet-config", "register"),
        "control-plane-join/etcd": ("etcd-join",),
        "control-plane-join/mark-control-plane": ("mark-control-plane",),
    },
)

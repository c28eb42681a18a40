"""init's `preflight`: checks all that can be checked before the first change, or finds the job done."""

from collections.abc import Iterator
from contextlib import suppress

from joinctl import join_commands
from joinctl.cluster import etcd
from joinctl.cluster.api import Forbidden, path
from joinctl.cluster.discovery import CLUSTER_INFO, pins_of
from joinctl.config.load import stored_cluster
from joinctl.errors import InputError, PreflightError, Problem
from joinctl.host import checks
from joinctl.machine import COMPONENTS
from joinctl.manifests import images
from joinctl.objects import coredns
from joinctl.phases import membership, preflight, wait_control_plane
from joinctl.phases.init_run import InitRun
from joinctl.runner import AlreadyDone
from joinctl.versions import Version
from joinctl.wants import Json


def check(run: InitRun) -> None:
    preflight.require_root(run)
    own = stop_if_done(run)
    pods = check_input(run)
    problems = etcd.check_external(run.cluster, run.changes.read) if run.cluster.etcd.external else []
    needs = preflight.needs(run, own=own, own_data=own, absent=(), url=run.cp.shared_url)
    run.require([*problems, *checks.check(needs)])
    add_ons = {
        images.coredns(run.cluster): not run.cluster.dns.disabled and "addon/coredns" not in run.skipped,
        images.kube_proxy(run.cluster): not run.cluster.proxy.disabled and "addon/kube-proxy" not in run.skipped,
    }
    preflight.pull_images(run, pods, [image for image, wanted in add_ons.items() if wanted])


def check_input(run: InitRun) -> dict[str, Json]:
    """Raises every mistake in what the later phases will write, and gives the static pods."""
    if run.unread_secrets:
        raise InputError(*run.unread_secrets)
    pods = preflight.patched_pods(run)
    if run.patches.files_for("corednsdeployment"):
        patched = run.patches.apply("corednsdeployment", coredns.deployment(run.cluster), run.cluster.version)
        run.require(patched.problems, InputError)
    return pods


def stop_if_done(run: InitRun) -> bool:
    """Otherwise tells whether what is on this machine comes from this same job.

    A finished cluster is left wholly alone. It may have been upgraded or edited since, and its tokens have expired.
    """
    if run.resuming:
        run.require(_downgrade(run))
        return True
    has_files = run.access_in("admin") and run.manifest("kube-apiserver") and run.kubelet_identity()
    if not (run.whole and has_files and run.layout.kubelet_config.exists()):
        return False
    if "wait-control-plane" in run.skipped or set(COMPONENTS) <= _skipped_components(run):
        return False  # The operator drives the phases, and has said which to leave out.
    wait_control_plane.wait_for(run, ("kube-apiserver",))
    admin = run.local("admin")
    try:
        stored = admin.get(path("ConfigMap", "kubeadm-config", "kube-system"))
        published = admin.get(CLUSTER_INFO)
    except Forbidden:
        return True
    if stored and (differences := list(_differences(run, stored["data"]["ClusterConfiguration"]))):
        cause = f"this machine runs another cluster: {'; '.join(differences)}"
        raise PreflightError(Problem(code="OtherCluster", cause=cause, fix=membership.RESET_FIRST))
    if (stored or "upload-config/kubeadm" in run.skipped) and (published or "bootstrap-token" in run.skipped):
        run.result |= {"endpoint": run.cp.shared_url, "caCertHashes": pins_of(admin.access.ca)}
        raise AlreadyDone(f"{run.node.name} already runs this cluster. Nothing was changed.\n{join_commands.ASK_AGAIN}")
    return True


def _downgrade(run: InitRun) -> Iterator[Problem]:
    """A run that failed may have been finished by hand, and the cluster upgraded since."""
    containers = (run.manifest("kube-apiserver") or {}).get("spec", {}).get("containers") or []
    for container in containers:
        with suppress(ValueError):
            present = Version.parse(container["image"].partition("@")[0].rpartition(":")[2])
            if container["name"] == "kube-apiserver" and present.series > run.cluster.version.series:
                cause = f"this control plane runs {present}, and finishing would take it back to {run.cluster.version}"
                fix = f"give that version, or {membership.RESET_FIRST}"
                yield Problem(code="Downgrade", cause=cause, fix=fix)


def _skipped_components(run: InitRun) -> set[str]:
    return {f"kube-{name.partition('/')[2]}" for name in run.skipped if name.startswith("control-plane/")}


def _differences(run: InitRun, stored_text: str) -> Iterator[str]:
    """Of what makes a cluster the one that it is. Its version and its components' arguments may change."""
    stored, asked, identity = stored_cluster(stored_text), run.cluster, run.kubelet_identity()
    pairs = {
        "clusterName": (stored.cluster_name, asked.cluster_name),
        "controlPlaneEndpoint": (stored.control_plane_endpoint, asked.control_plane_endpoint),
        "serviceSubnet": (stored.networking.service_subnet, asked.networking.service_subnet),
        "podSubnet": (stored.networking.pod_subnet, asked.networking.pod_subnet),
        "dnsDomain": (stored.networking.dns_domain, asked.networking.dns_domain),
        "the node's name": (identity[0] if identity else run.node.name, run.node.name),
    }
    for name, (has, wanted) in pairs.items():
        if has != wanted:
            yield f"{name} is {has or 'unset'}, not {wanted or 'unset'}"

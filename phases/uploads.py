"""What init stores in the cluster for the nodes that join later: configuration, certificates and tokens."""

from pathlib import Path

from joinctl import tokens
from joinctl.cluster.api import path, path_of
from joinctl.config.load import stored_cluster
from joinctl.config.model import BootstrapToken, ClusterConfiguration, Seconds
from joinctl.kubelet.node import CRI_ANNOTATION
from joinctl.objects import cluster_info, rbac, uploads
from joinctl.phases import register
from joinctl.phases.init_run import InitRun
from joinctl.pki import shared

_CERTIFICATES_LIVE = Seconds(2 * 3600)


def cluster_configuration(run: InitRun) -> None:
    run.upload(uploads.kubeadm_config(run.cluster))


def kubelet_configuration(run: InitRun) -> None:
    run.upload(uploads.kubelet_config(run.shared_kubelet))
    if run.has_node and not run.whole and not run.cluster.gate("NodeLocalCRISocket"):
        # Scripts that call kubeadm's phases one by one get the annotation from this one.
        wanted = {"metadata": {"annotations": {CRI_ANNOTATION: run.node.cri_socket}}}
        run.changes.then(lambda: register.complete(run, run.admin, wanted, ()))


def certificates(run: InitRun) -> None:
    """The Secret is owned by a token that can do nothing, and is collected when that token expires."""
    sealed = shared.seal(_current_cluster(run), run.certificate_key, run.changes.read)
    description = "Proxy for managing TTL for the kubeadm-certs secret"
    token = BootstrapToken(
        token=tokens.generate(), ttl=_CERTIFICATES_LIVE, usages=(), groups=(), description=description
    )
    owner = tokens.secret(token, run.started)
    run.upload([owner])
    owner = run.stored(path_of(owner)) or owner | {"metadata": {**owner["metadata"], "uid": ""}}
    run.upload(uploads.certificates(sealed, owner))
    if run.print_certificate_key:
        run.secret_result["certificateKey"] = run.certificate_key
        run.text_result = f"[upload-certs] Using certificate key:\n{run.certificate_key}"


def _current_cluster(run: InitRun) -> ClusterConfiguration:
    """For a phase run alone and without a file, the cluster says which certificates it has, and where."""
    cluster = run.cluster
    if not run.whole and not run.configuration.locate("ClusterConfiguration"):
        stored = run.stored(path("ConfigMap", "kubeadm-config", "kube-system"))
        cluster = stored_cluster(stored["data"]["ClusterConfiguration"]) if stored else cluster
    run.need(Path(cluster.certificates_dir, "ca.crt"), "certs ca")
    return cluster


def bootstrap_tokens(run: InitRun) -> None:
    """cluster-info comes last, so that a node that finds its token signed there also finds its rights."""
    published = cluster_info.objects(run.cp.shared_url, run.ca, run.cluster.version)
    run.upload([*rbac.bootstrap(), *(tokens.secret(token, run.started) for token in run.tokens)])
    run.upload(sorted(published, key=lambda body: body["kind"] == "ConfigMap"))
    if run.print_token:
        run.secret_result["token"] = run.tokens[0].token
        run.text_result = f"[bootstrap-token] Using token: {run.tokens[0].token}"

"""A worker's ways of finding its cluster, and its client certificate."""

import pytest
import yaml
from cryptography import x509

from lab import services
from lab.cluster import Cluster, taints
from lab.process import wait_for

CERTIFICATE = "/var/lib/kubelet/pki/kubelet-client-current.pem"
SERVING = "/var/lib/kubelet/pki/kubelet"


@pytest.fixture(scope="module")
def cluster(module_lab):
    # Certificates are backdated by 5 minutes and renewed at 70 to 90 % of their life: these within 40 s.
    short_lived = {"controllerManager": {"extraArgs": [{"name": "cluster-signing-duration", "value": "75s"}]}}
    return Cluster.init(module_lab, module_lab.node("cp1"), cluster=short_lived)


@pytest.fixture
def worker(cluster, request):
    node = cluster.lab.node(request.function.__name__.replace("_", "-")[5:45].strip("-"))
    yield node
    cluster.lab.remove(node)


@pytest.fixture(scope="module")
def cluster_info(cluster):
    return cluster.get("configmap", "cluster-info", namespace="kube-public")["data"]["kubeconfig"]


@pytest.mark.slow
def test_the_client_certificate_rotates(cluster, worker):
    def certificate():
        return x509.load_pem_x509_certificate(worker.read(CERTIFICATE).encode())

    cluster.join(worker)
    first = certificate()
    cluster.wait_ready(worker)
    wait_for("a new certificate", lambda: certificate().serial_number != first.serial_number, every=1)

    name = f"system:node:{worker.name}"
    assert certificate().subject == first.subject
    renewals = [request for request in cluster.items("csr") if request["spec"]["username"] == name]
    assert any(request["status"].get("certificate") for request in renewals)
    user = yaml.safe_load(worker.read("/etc/kubernetes/kubelet.conf"))["users"][0]["user"]
    assert user == {"client-certificate": CERTIFICATE, "client-key": CERTIFICATE}
    assert name in worker.run("kubectl", "--kubeconfig=/etc/kubernetes/kubelet.conf", "auth", "whoami").stdout
    assert not worker.exists("/etc/kubernetes/bootstrap-kubelet.conf")


def served(worker):
    """What a client or a scanner can ask of the certificate that the kubelet presents, but for its subject."""
    shown = worker.run("python3", "-c", "import ssl; print(ssl.get_server_certificate(('127.0.0.1', 10250)))").stdout
    certificate, ca = x509.load_pem_x509_certificates(worker.read(f"{SERVING}.crt").encode())
    assert x509.load_pem_x509_certificate(shown.encode()) == certificate
    certificate.verify_directly_issued_by(ca)
    return (
        {each.oid: each.value for each in certificate.extensions if each.oid != x509.AuthorityKeyIdentifier.oid},
        certificate.public_key().key_size,
        (certificate.not_valid_after_utc - certificate.not_valid_before_utc).days,
        worker.run("stat", "--format=%a %U", f"{SERVING}.crt", f"{SERVING}.key").stdout,
    )


def test_the_serving_certificate_is_what_the_kubelet_would_make(cluster, worker):
    worker.run("systemctl", "stop", "kubelet")
    worker.write(f"{SERVING}.key", "")  # As after a power cut.
    worker.run("joinctl", "join", *cluster.join_args())
    ours, first = served(worker), worker.read(f"{SERVING}.crt")
    assert x509.load_pem_x509_certificate(first.encode()).subject.rfc4514_string() == f"CN={worker.name}"
    worker.run("joinctl", "join", "phase", "register")
    assert worker.read(f"{SERVING}.crt") == first
    worker.sh(f"rm {SERVING}.crt {SERVING}.key; systemctl restart kubelet")
    wait_for("the kubelet", lambda: "10250" in worker.run("ss", "-Hltn").stdout)
    assert served(worker) == ours


def test_discovery_from_a_file(cluster, cluster_info, worker):
    file = worker.write("/root/cluster.conf", cluster_info)
    worker.run("joinctl", "join", "--discovery-file", file, "--tls-bootstrap-token", cluster.token)
    cluster.wait_ready(worker)


def test_discovery_over_https_only_from_a_trusted_server(cluster, cluster_info, worker):
    server = services.file_server(cluster.lab, {"cluster.conf": cluster_info})
    join = ("joinctl", "join", "--discovery-file", server.url("cluster.conf", https=True))
    refused = worker.run(*join, "--tls-bootstrap-token", cluster.token, check=False)
    assert refused.returncode == 4, refused
    assert not worker.exists("/etc/kubernetes/pki/ca.crt")

    server.be_trusted_by(worker)
    worker.run(*join, "--tls-bootstrap-token", cluster.token)
    cluster.wait_ready(worker)


def test_no_pin_is_refused_unless_the_unsafe_flag_is_given(cluster, worker):
    join = ("joinctl", "join", cluster.endpoint, "--token", cluster.token)
    refused = worker.run(*join, check=False)
    assert refused.returncode in (3, 4), refused
    assert "--discovery-token-unsafe-skip-ca-verification" in refused.stderr

    worker.run(*join, "--discovery-token-unsafe-skip-ca-verification")
    cluster.wait_ready(worker)


def test_a_v1beta3_file_with_a_flag_that_wins_over_it(cluster, worker):
    registration = {
        "name": "from-the-file",
        "taints": [{"key": "dedicated", "value": "batch", "effect": "NoSchedule"}],
        "kubeletExtraArgs": {"node-labels": "example.com/pool=batch", "provider-id": "lab://17"},
    }
    with cluster.watch() as watch:
        config = {"apiVersion": "kubeadm.k8s.io/v1beta3", "nodeRegistration": registration}
        cluster.join(worker, "--node-name", "from-the-flag", config=config)
        cluster.wait_ready("from-the-flag")
        first = watch.first_version("from-the-flag")
    assert "dedicated=batch:NoSchedule" in taints(first)
    assert first["metadata"]["labels"]["example.com/pool"] == "batch"
    assert first["spec"]["providerID"] == "lab://17"


def test_phases_one_at_a_time(cluster, worker):
    def phase(name, check=True):
        return worker.run("joinctl", "join", "phase", name, *cluster.join_args(), check=check)

    early = phase("register", check=False)
    assert early.returncode != 0
    assert "kubelet-config" in early.stderr

    phase("preflight")
    phase("kubelet-config")
    assert worker.exists("/var/lib/kubelet/config.yaml")
    assert cluster.kubectl("get", "node", worker.name, "--ignore-not-found").stdout == ""
    phase("register")
    cluster.wait_ready(worker)


def test_from_a_container_that_has_the_machine_below_rootfs(cluster, worker):
    """The container has an /etc and a /var/lib of its own, so whatever misses the new root is lost."""
    container = """
        mkdir /mnt/host; mount --rbind / /mnt/host; mount --make-rprivate /
        mount -t tmpfs own /etc; mount -t tmpfs own /var/lib
        exec joinctl join --rootfs /mnt/host "$@"
    """
    worker.run("unshare", "--mount", "sh", "-ec", container, "-", *cluster.join_args(), "--node-taint=a:NoSchedule")
    cluster.wait_ready(worker)
    assert "a:NoSchedule" in taints(cluster.get("node", worker.name))

"""Through a link named kubeadm, joinctl gets the calls that the tools in docs/reference/kubeadm.md make, in their
order, on machines set up as they do it. Each output is read as they read it."""

import json
import re

import pytest
import yaml

from lab import services
from lab.cluster import CONTROL_PLANE, Cluster, taints
from lab.config import CERTIFICATE_KEY, TOKEN
from lab.disk import FILES, KUBEADM_DROP_IN
from lab.process import wait_for
from tests import callers

pytestmark = pytest.mark.slow

TAINTED = f"{CONTROL_PLANE}:NoSchedule"
SHARED = [f"{name}.{end}" for name in ("ca", "front-proxy-ca", "etcd/ca") for end in ("crt", "key")]
SHARED += ["sa.key", "sa.pub"]
CREDENTIALS = "--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf"


def call(node, line):
    return node.sh(line, timeout=150)


def machines(lab, *names, drop_in=None):
    nodes = lab.nodes(*names)
    for node in nodes:
        node.sh("ln -s joinctl /usr/local/bin/kubeadm")
        node.write(f"/{KUBEADM_DROP_IN}", drop_in(node) if drop_in else (FILES / KUBEADM_DROP_IN).read_text())
        node.sh("systemctl daemon-reload; systemctl restart kubelet")
    return nodes


def lasting_taints(cluster):
    listed = {node["metadata"]["name"]: taints(node) for node in cluster.items("nodes")}
    return {name: [each for each in found if "node.kubernetes.io/" not in each] for name, found in listed.items()}


def copy(source, target, paths):
    for path in paths:
        target.write(path, source.read(path), mode=0o640 if path.endswith(("crt", "pub")) else 0o600)


def kubesprays_unit(node):
    """It reads a configuration of its own, and none of kubeadm's files but the kubeconfig."""
    own = {"staticPodPath": "/etc/kubernetes/manifests", "containerRuntimeEndpoint": callers.SOCKET}
    own |= {"authentication": {"x509": {"clientCAFile": "/etc/kubernetes/ssl/ca.crt"}}, "rotateCertificates": True}
    node.write("/etc/kubernetes/kubelet-config.yaml", yaml.safe_dump(callers.KUBELET | own))
    flags = f"--node-ip={node.address} --hostname-override={node.name} --config=/etc/kubernetes/kubelet-config.yaml"
    node.write("/etc/kubernetes/kubelet.env", f'KUBELET_ARGS="{CREDENTIALS} \\\n{flags} \\\n "\n')
    scheduler = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    scheduler["clientConnection"] = {"kubeconfig": "/etc/kubernetes/scheduler.conf"}
    node.write("/etc/kubernetes/kubescheduler-config.yaml", yaml.safe_dump(scheduler))
    node.sh("cd /etc/kubernetes; mkdir -p ssl manifests; ln -s /etc/kubernetes/ssl pki")
    start = "ExecStart=/usr/bin/kubelet \\\n\t\t$KUBELET_ARGS \\\n\t\t$KUBELET_CLOUDPROVIDER"
    return f"[Service]\nEnvironmentFile=-/etc/kubernetes/kubelet.env\nExecStart=\n{start}\n"


@pytest.mark.parametrize("stacked", [True, False])
def test_kubespray(lab, stacked):
    etcd = None if stacked else services.external_etcd(lab).host
    first, second, worker = machines(lab, "ks1", "ks2", "ks3", drop_in=kubesprays_unit)
    config, endpoint = "/etc/kubernetes/kubeadm-config.yaml", first.endpoint()
    for node in (first, second):
        node.write(config, callers.kubespray(node.name, node.address, endpoint, etcd and etcd.endpoint(2379)))
        for name in ("ca.crt", "client.crt", "client.key") if etcd else ():
            node.write(f"/etc/ssl/etcd/ssl/{name}", etcd.read(f"/pki/{name}"), mode=0o600)
    call(first, f"kubeadm config validate --config {config}")
    flags = "--ignore-preflight-errors= --skip-phases=addon/coredns --upload-certs"
    printed = call(first, f"kubeadm init --config={config} {flags}").stdout
    assert re.findall("--certificate-key ([^ \n]+)", printed) == [CERTIFICATE_KEY]

    admin = "kubeadm --kubeconfig /etc/kubernetes/admin.conf"
    call(first, f"{admin} token delete {TOKEN} || :; {admin} token create {TOKEN}")
    token = call(first, f"{admin} token create").stdout.removesuffix("\n")
    key = call(first, f"kubeadm init phase --config {config} upload-certs --upload-certs").stdout.splitlines()[-1]
    for node, given in ((second, {"address": second.address, "key": key}), (worker, {})):
        file = node.write("/etc/kubernetes/join.yaml", callers.kubespray_join(node.name, endpoint, token, **given))
        call(node, f"kubeadm config validate --config {file}")
        ignored = "" if given else "DirAvailable--etc-kubernetes-manifests"
        call(node, f"kubeadm join --config {file} --ignore-preflight-errors={ignored} --skip-phases=")
    cluster = Cluster(lab, first)
    assert lasting_taints(cluster) == {"ks1": [TAINTED], "ks2": [TAINTED], "ks3": []}

    if stacked:
        assert len(cluster.etcd_members()) == 2

        # A worker whose network plugin talks to etcd fetches a client certificate.
        asked = callers.kubespray_join(worker.name, endpoint, token, address=worker.address, key=key)
        file = worker.write("/etc/kubernetes/certs.yaml", asked)
        for phase in ("download-certs", "certs"):
            call(worker, f"kubeadm join phase control-plane-prepare {phase} --config {file}")
        assert worker.exists("/etc/kubernetes/ssl/apiserver-etcd-client.key")

    user = "--client-name=kubernetes-admin-cluster.local --org=kubeadm:cluster-admins"
    made = call(first, f"kubeadm kubeconfig user {user} --config {config}").stdout
    assert yaml.safe_load(made)["current-context"] == "kubernetes-admin-cluster.local@cluster.local"
    first.run("kubectl", f"--kubeconfig={first.write('/root/made.conf', made)}", "get", "nodes")

    call(first, f"kubeadm upgrade apply -y {callers.RELEASE} --config={config}")
    call(second, f"kubeadm upgrade node --config={config}")
    for phase in ("upload-config all", "addon kube-proxy"):
        call(first, f"kubeadm init phase {phase} --config {config}")
    for phase in ("etcd local", "control-plane all") if stacked else ("control-plane all",):
        call(first, f"kubeadm init phase {phase} --config {config}")
        call(second, f"kubeadm init phase {phase} --config {config}")

    first.sh("rm /etc/kubernetes/ssl/apiserver.{crt,key}")
    call(first, f"kubeadm init phase certs apiserver --config={config}")
    due = 'kubeadm certs check-expiration -o jsonpath="{.certificates[?(@.residualTime<%d.0)]}"'
    assert call(first, due % (40 * 86400)).stdout == ""
    assert '"name":"apiserver"' in call(first, due % (400 * 86400)).stdout
    before = first.read("/etc/kubernetes/admin.conf")
    call(first, "kubeadm certs renew all")
    assert first.read("/etc/kubernetes/admin.conf") != before

    wait_for("the API server", lambda: cluster.kubectl("get", "--raw=/readyz", via=second))
    call(second, "kubeadm reset -f --cert-dir /etc/kubernetes/ssl")
    assert not second.exists("/etc/kubernetes/ssl/ca.key")
    assert not stacked or [member["name"] for member in cluster.etcd_members()] == ["ks1"]


def test_kind(lab):
    first, second, worker = nodes = machines(lab, "kind1", "kind2", "kind3")
    for node in nodes:
        text = callers.kind(node.name, node.address, first.endpoint(), control_plane=node is not worker)
        node.write("/kind/kubeadm.conf", text)
    assert TOKEN not in call(first, "kubeadm init --config=/kind/kubeadm.conf --skip-token-print --v=6").output
    copy(first, second, ["/etc/kubernetes/admin.conf", *(f"/etc/kubernetes/pki/{name}" for name in SHARED)])
    for node in (second, worker):
        call(node, "kubeadm join --config /kind/kubeadm.conf --v=6")
    cluster = Cluster(lab, first)
    assert lasting_taints(cluster) == {"kind1": [TAINTED], "kind2": [TAINTED], "kind3": []}
    assert cluster.get("node", "kind3")["spec"]["providerID"] == "kind://docker/kind/kind3"

    # A container that comes back with another address has it put into its files, before systemd starts.
    second.sh(
        f"sed -i 's/{second.address}/10.77.0.99/g' /kind/kubeadm.conf /etc/kubernetes/manifests/*.yaml\n"
        "rm /etc/kubernetes/pki/apiserver.{crt,key}"
    )
    call(
        second,
        "unshare -m sh -c 'mount -t tmpfs none /run; kubeadm init phase certs apiserver --config /kind/kubeadm.conf'",
    )
    assert "10.77.0.99" in second.sh("openssl x509 -noout -text -in /etc/kubernetes/pki/apiserver.crt").stdout


def minikubes_unit(node):
    """It reads kubeadm's configuration file, but not its flags."""
    flags = f"--config=/var/lib/kubelet/config.yaml --hostname-override={node.name} --node-ip={node.address}"
    return f"[Service]\nExecStart=\nExecStart=/usr/bin/kubelet {CREDENTIALS} {flags}\n"


def test_minikube(lab):
    first, worker = machines(lab, "mk1", "mk2", drop_in=minikubes_unit)
    host = callers.MINIKUBE.partition(":")[0]
    names = [host, "mk1", "localhost", "kubernetes"]
    names += [f"kubernetes.default{end}" for end in ("", ".svc", ".svc.cluster.local")]
    sans = ",".join([*(f"DNS:{name}" for name in names), "IP:10.96.0.1", "IP:127.0.0.1", f"IP:{first.address}"])
    first.sh(  # minikube brings its own CA and serving certificate.
        "mkdir -p /var/lib/minikube/certs; cd /var/lib/minikube/certs\n"
        'new() { openssl req -x509 -days 999 -newkey rsa:2048 -noenc -keyout $1.key -out $1.crt "${@:2}"; }\n'
        "new ca -subj /CN=minikubeCA -addext keyUsage=critical,digitalSignature,keyEncipherment,keyCertSign\n"
        "new apiserver -subj /O=system:masters/CN=minikube -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE "
        f"-addext extendedKeyUsage=serverAuth,clientAuth -addext subjectAltName={sans}"
    )
    copy(first, worker, ["/var/lib/minikube/certs/ca.crt"])
    for node in (first, worker):
        node.sh(f"echo {first.address} {host} >>/etc/hosts")
    config = first.write("/var/tmp/minikube/kubeadm.yaml", callers.minikube(first.name, first.address))
    kubeadm = 'env PATH="/usr/local/bin:$PATH" kubeadm'
    ignored = "DirAvailable--etc-kubernetes-manifests,DirAvailable--var-lib-minikube,Port-10250,Swap,NumCPU,Mem"
    ignored += ",SystemVerification,FileContent--proc-sys-net-bridge-bridge-nf-call-iptables"
    printed = call(first, f"{kubeadm} init --config {config}  --ignore-preflight-errors={ignored} 2>&1").stdout
    assert re.search(r"(?s)\[certs\].*\[control-plane\].*\[bootstrap-token\]", printed)

    join = call(first, f"{kubeadm} token create --print-join-command --ttl=0").stdout.strip()
    assert join.startswith("kubeadm join ")
    more = f"--ignore-preflight-errors=all --cri-socket {callers.SOCKET} --node-name=mk2"
    call(worker, f"{join.replace('kubeadm', kubeadm, 1)} {more}")
    kubectl = ("kubectl", "--kubeconfig=/etc/kubernetes/admin.conf")
    before = json.loads(first.run(*kubectl, "get", "node", "mk1", "-o=json").stdout)
    assert TAINTED not in taints(before)

    # `minikube start` on a stopped machine, whose /etc does not last.
    first.sh("rm -r /etc/kubernetes")
    first.stop()
    first.start()
    first.sh(f"systemctl stop kubelet; echo {first.address} {host} >>/etc/hosts")
    call(first, f"{kubeadm} certs renew all --config {config}")
    for phase in ("certs all", "kubeconfig all", "kubelet-start", "control-plane all", "etcd local"):
        call(first, f"{kubeadm} init phase {phase} --config {config}")
    uid = wait_for("the API server", lambda: first.run(*kubectl, "get", "node", "mk1", "-o=jsonpath={.metadata.uid}"))
    assert uid.stdout == before["metadata"]["uid"]
    call(first, f"{kubeadm} init phase addon all --config {config}")

    call(worker, f"{kubeadm} reset --force --ignore-preflight-errors=all --cri-socket={callers.SOCKET}")
    call(first, f"{kubeadm} reset --cri-socket {callers.SOCKET} --force")
    assert not first.exists("/var/lib/minikube/etcd/member")


def test_cluster_api(lab):
    first, second, worker = machines(lab, "capi1", "capi2", "capi3")
    for phase in ("ca", "front-proxy-ca", "etcd-ca", "sa"):  # Stands for the management cluster, which makes these.
        first.run("joinctl", "init", "phase", "certs", phase)
    copy(first, second, [f"/etc/kubernetes/pki/{name}" for name in SHARED])
    config = first.write("/run/kubeadm/kubeadm.yaml", callers.cluster_api(first.endpoint()))
    call(first, f"kubeadm init --config {config} --v 5")
    assert call(first, "kubeadm version -o short").stdout == f"{callers.RELEASE}\n"

    cluster, token = Cluster(lab, first), call(first, "kubeadm token create").stdout.strip()
    for node in (second, worker):
        text = callers.cluster_api_join(first.endpoint(), token, cluster.pin, control_plane=node is second)
        call(node, f"kubeadm join --config {node.write('/run/kubeadm/kubeadm-join-config.yaml', text)} ")
    waiting = "node.cluster.x-k8s.io/uninitialized:NoSchedule"
    assert lasting_taints(cluster) == {"capi1": [TAINTED], "capi2": [TAINTED], "capi3": [waiting]}
    # Its control plane controller finds members and pods by their Node's name.
    assert {member["name"] for member in cluster.etcd_members()} == {"capi1", "capi2"}
    wait_for("etcd's pod", lambda: cluster.get("pod", "etcd-capi2", namespace="kube-system"))


def test_a_script_that_calls_the_phases_one_by_one(lab):
    first, second, worker = machines(lab, "step1", "step2", "step3")
    config = first.write("/root/init.yaml", callers.cluster_api(first.endpoint()))
    call(first, f"kubeadm init phase kubelet-start --config {config}")  # Before there is even a CA.
    for phase in ("certs all", "kubeconfig all", "kubelet-start", "control-plane all", "etcd local"):
        call(first, f"kubeadm init phase {phase} --config {config}")
    skipped = "preflight,certs,kubeconfig,kubelet-start,control-plane,etcd,addon"
    join = call(first, f"kubeadm init --config {config} --skip-phases={skipped} | tail -2").stdout
    call(worker, join)

    key = call(first, f"kubeadm init phase upload-certs --upload-certs --config {config} | sed -n 3p").stdout.strip()
    flags = f"{join.removeprefix('kubeadm join').strip()} --control-plane --certificate-key {key}"
    for phase in ("control-plane-prepare all", "kubelet-start", "control-plane-join all"):
        call(second, f"kubeadm join phase {phase} {flags}")
    assert lasting_taints(Cluster(lab, first)) == {"step1": [TAINTED], "step2": [TAINTED], "step3": []}

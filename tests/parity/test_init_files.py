"""The files that `init` writes, against those of each version's own kubeadm."""

import base64
import re
import shlex
import stat

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from lab import binaries
from lab.sandbox import Sandbox
from tests.parity.init_cases import CASES, Case, args

# Without mark-control-plane there is no default taint, so `registerWithTaints` is left to the lab's tests.
NOT_FILES = (
    "preflight,wait-control-plane,upload-config,upload-certs,mark-control-plane,bootstrap-token,kubelet-finalize,addon,"
    "show-join-command"
)
SKIPPED = {"kubeadm": NOT_FILES, "joinctl": f"{NOT_FILES},register"}
INSTANCE = "var/lib/kubelet/instance-config.yaml"
INSTANCE_TYPE = ("kubelet.config.k8s.io/v1beta1", "KubeletConfiguration")


def matrix():
    """Each case runs on one version by default, and on the others in the slow tier."""
    for index, (name, case) in enumerate(CASES.items()):
        versions = [version for version in binaries.compared() if case.since <= version < case.before]
        for version in versions:
            marks = () if version == versions[index % len(versions)] else pytest.mark.slow
            yield pytest.param(name, version, id=f"{name}-{version}", marks=marks)


def certificate(pem):
    found = x509.load_pem_x509_certificate(pem)
    identifiers = (x509.SubjectKeyIdentifier, x509.AuthorityKeyIdentifier)
    return {
        "subject": found.subject.rfc4514_string(),
        "issuer": found.issuer.rfc4514_string(),
        "signature": found.signature_algorithm_oid,
        "minutes": round((found.not_valid_after_utc - found.not_valid_before_utc).total_seconds() / 60),
        "extensions": {
            each.oid: (each.critical, None if isinstance(each.value, identifiers) else each.value)
            for each in found.extensions
        },
    }


def key(pem):
    return pem.splitlines()[0], load_pem_private_key(pem, None, unsafe_skip_rsa_key_validation=True).key_size


def kubeconfig(text):
    value = yaml.safe_load(text)
    cluster, user = value["clusters"][0]["cluster"], value["users"][0]["user"]
    for entry, name, describe in (
        (cluster, "certificate-authority-data", certificate),
        (user, "client-certificate-data", certificate),
        (user, "client-key-data", key),
    ):
        entry[name] = describe(base64.b64decode(entry[name]))
    return value


def kubelet_flags(text):
    (assignment,) = shlex.split(text.decode())
    name, _, flags = assignment.partition("=")
    return name, sorted(flags.split())


def with_sorted_environment(manifest):
    """kubeadm 1.31 lists a container's variables in a random order."""

    def in_order(match):
        return "".join(sorted(re.split(r"(?m)^(?=    - )", match[0])))

    return re.sub(r"(?m)(?<=^    env:\n)(    [- ] .*\n)+", in_order, manifest)


def comparable(path):
    """A file without what is random in it. Manifests are compared byte for byte."""
    if path.parent.name == "kubelet" and path.suffix == ".yaml":
        return yaml.safe_load(path.read_bytes())
    readers = {".crt": certificate, ".key": key, ".pub": len, ".conf": kubeconfig, ".env": kubelet_flags}
    return readers.get(path.suffix, bytes.decode)(path.read_bytes())


def written(tool, case, version, folder, timeout=50, **options):
    """The content of each file that the tool makes, and the mode of each file and folder."""
    with Sandbox(folder / tool, version=version, addresses=case.addresses, **options) as box:
        arguments = case.arguments(box)
        before = set(box.root.rglob("*"))
        box.run(tool, "init", *arguments, f"--skip-phases={SKIPPED[tool]}", env=case.env, timeout=timeout)
    new = {str(path.relative_to(box.root)): path for path in set(box.root.rglob("*")) - before}
    new = {name: path for name, path in new.items() if not name.startswith("run/") and "joinctl" not in name}
    modes = {name: oct(stat.S_IMODE(path.stat().st_mode)) for name, path in new.items()}
    return {name: comparable(path) for name, path in new.items() if path.is_file()}, modes


@pytest.mark.filterwarnings("ignore:Attribute's length")
@pytest.mark.parametrize(("name", "version"), list(matrix()))
def test_files_equal_kubeadms(name, version, tmp_path):
    case = CASES[name]
    theirs, their_modes = written("kubeadm", case, version, tmp_path)
    ours, our_modes = written("joinctl", case, version, tmp_path)

    # joinctl writes this file for every version, so that a later upgrade to 1.34 finds the node's own values.
    assert (ours[INSTANCE].pop("apiVersion"), ours[INSTANCE].pop("kind")) == INSTANCE_TYPE
    if INSTANCE not in theirs:
        endpoint = ours.pop(INSTANCE)["containerRuntimeEndpoint"]
        assert f"--container-runtime-endpoint={endpoint}" in theirs["var/lib/kubelet/kubeadm-flags.env"][1]
        del our_modes[INSTANCE]

    if version.startswith("1.31"):
        theirs = {path: with_sorted_environment(text) if "manifests" in path else text for path, text in theirs.items()}

    # With serverTLSBootstrap, joinctl also approves the kubelets' requests, and verifies what they serve.
    if "serverTLSBootstrap" in theirs["var/lib/kubelet/config.yaml"]:
        server = "etc/kubernetes/manifests/kube-apiserver.yaml"
        before, flag, after = ours[server].partition(
            "    - --kubelet-certificate-authority=/etc/kubernetes/pki/ca.crt\n"
        )
        assert flag
        ours[server] = before + after
        assert "etc/systemd/system/kubelet.service.wants" in our_modes
        our_modes = {path: mode for path, mode in our_modes.items() if not path.startswith("etc/systemd")}

    assert len(theirs) >= 22
    private = {path: "0o600" for path in their_modes if path.startswith("var/lib/kubelet/") and path in theirs}
    assert our_modes == their_modes | private
    for path, content in theirs.items():
        assert ours[path] == content, path


def test_repeated_flags_keep_their_order_where_kubeadm_sorts_them(tmp_path):
    issuers = ["service-account-issuer=https://new.example", "service-account-issuer=https://legacy.example"]

    def order(tool):
        files, _ = written(tool, Case(cluster={"apiServer": args(*issuers)}), binaries.NEWEST, tmp_path)
        command = yaml.safe_load(files["etc/kubernetes/manifests/kube-apiserver.yaml"])["spec"]["containers"][0][
            "command"
        ]
        return [flag[2:] for flag in command if flag.startswith("--service-account-issuer=")]

    assert order("joinctl") == issuers
    assert order("kubeadm") == issuers[::-1]

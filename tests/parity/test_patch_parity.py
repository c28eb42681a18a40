"""The same patch folder, given to kubeadm and to joinctl, gives the same bytes, or both refuse it."""

import contextlib
import shutil
from collections import Counter

import pytest

from joinctl import schema
from joinctl.documents import dump, load
from joinctl.errors import InputError, errors_in
from joinctl.inputs.patch_folder import read_patches
from joinctl.patching import TARGETS, PatchSet
from joinctl.schema.retyping import retype
from joinctl.schema.types import structs
from joinctl.versions import Version
from lab import binaries
from lab.sandbox import Sandbox
from scripts import generate_schema
from tests.parity.patch_generator import Generator

CONFIG = """\
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {{advertiseAddress: 10.77.0.11}}
nodeRegistration: {{criSocket: "unix:///run/containerd/containerd.sock"}}
patches: {{directory: /etc/patches}}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: {version}
"""
PHASES = {
    "etcd": "etcd local",
    "kube-apiserver": "control-plane apiserver",
    "kube-controller-manager": "control-plane controller-manager",
    "kube-scheduler": "control-plane scheduler",
    "kubeletconfiguration": "kubelet-start",
    "corednsdeployment": "addon coredns --print-manifest",
}
REFUSED = "refused"


class Comparison:
    def __init__(self, box):
        self.box, self.version, self.bases = box, Version.parse(box.version), {}
        box.write("/etc/kubeadm.yaml", CONFIG.format(version=self.version))
        box.write("/bin/systemctl", "#!/bin/sh\nexit 1\n", mode=0o755)

    def base(self, target):
        if target not in self.bases:
            self.bases[target] = load(self.kubeadm(target, {}), "base")
        return self.bases[target]

    def kubeadm(self, target, files):
        folder = self.box.path("/etc/patches")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for name, text in files.items():
            self.box.write(f"/etc/patches/{name}", text)
        command = ("kubeadm", "init", "phase", *PHASES[target].split(), "--config=/etc/kubeadm.yaml")
        self.last = result = self.box.run(*command, check=False)
        if result.returncode:
            return REFUSED
        if target == "corednsdeployment":
            # kubeadm prints it just before reading it into its type. The pods prove that last step.
            value = load(result.stdout.partition("---")[2].partition("\n---")[0] + "\n", "printed")
            wrong = errors_in(schema.check("Deployment", value, self.version, lambda _: None))
            return REFUSED if wrong else dump(retype("Deployment", value, self.version)) if files else dump(value)
        kubelet = target == "kubeletconfiguration"
        return self.box.read("/var/lib/kubelet/config.yaml" if kubelet else f"/etc/kubernetes/manifests/{target}.yaml")

    def check(self, target, files, label=""):
        base, theirs = self.base(target), self.kubeadm(target, files)
        try:
            ours = dump(read_patches(self.box.path("/etc/patches")).apply(target, base, self.version).value)
            why = ""
        except InputError as error:
            ours, why = REFUSED, str(error)
        shown = "".join(f"# {name}\n{text}" for name, text in sorted(files.items()))
        assert ours == theirs, f"{label}\n{shown}\njoinctl: {why}\nkubeadm: {self.last.stderr[-400:]}"
        return REFUSED if ours == REFUSED else "unchanged" if ours == dump(base) else "changed"

    def check_generated(self, seed):
        generator = Generator(f"{self.version} {seed}", structs(self.version))
        # Older releases cannot print the CoreDNS manifest from a configuration file.
        target = generator.rng.choice([t for t in PHASES if t != "corednsdeployment" or self.version >= Version(1, 34)])
        files, current = {}, self.base(target)
        for _ in range(generator.rng.randint(1, 3)):
            name, files[name] = generator.file(target, TARGETS[target], current)
            with contextlib.suppress(InputError):
                current = PatchSet.of(files).apply(target, self.base(target), self.version).value
        return self.check(target, files, f"seed {seed}")


@pytest.fixture(scope="module", params=binaries.compared())
def comparison(request, tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("patches"), version=request.param) as box:
        yield Comparison(box)


@pytest.mark.parametrize("count", [50, pytest.param(1000, marks=pytest.mark.slow)])
def test_generated_patches(comparison, count):
    outcomes = Counter(comparison.check_generated(seed) for seed in range(count))
    print(comparison.version, dict(outcomes))
    assert outcomes["changed"] > count / 2
    assert outcomes[REFUSED] > count / 20


def test_yaml_dialect(comparison):
    """A kubelet patch reaches the disk untyped, so it shows how kubeadm read each word and how it writes it."""
    words = "y N off yEs ~ Null 0o644 0644 089 1e3 1_000 0x1F -0b11 +1 1.0 1.5 .5 1. 1:30 2024-01-02 1.2.3 0x _1 -x"
    patch = "".join(f"w{index}: [{word} ]\n" for index, word in enumerate(words.split()))
    patch += "".join(f"q{index}: '{word}'\n" for index, word in enumerate(words.split()))
    patch += "tags: [!custom 5, !!str 5, !!int '5', !!float 5, !!binary aGk=]\ntime: 2024-01-02T03:04:05Z\n"
    patch += "keys: {1: a, yes: b, 1.5: c, a01: d, a1: e, a100: f, a19: g, a_: h, aB: i}\ntwice: 1\ntwice: 2\n"
    patch += "base: &b {a: 1, b: 1}\nuse: {a: 0, <<: [{b: 2}, *b], c: 3}\nfolded: >\n  one\n  two\n"
    assert comparison.check("kubeletconfiguration", {"kubeletconfiguration.yaml": patch}) == "changed"


def test_file_names_and_order(comparison):
    names = ["etcd.yaml", "etcd10.yaml", "etcd2.json", "etcdZ+strategic.yaml", "etcd.a+json.yaml", "etcd/etcd.yaml"]
    names += ["a/b/etcd.yaml", ".hidden/etcd.yaml", "etcd-x.yaml", "etcd.yml", "Etcd.yaml", "1-etcd.yaml", "etcd.yaml~"]
    files = {name: f"metadata: {{finalizers: ['{name}']}}\n" for name in names}
    assert comparison.check("etcd", files | {"etcd-empty.yaml": "", "README.md": "{"}) == "changed"


def test_the_type_tables_are_those_of_the_binaries(monkeypatch):
    monkeypatch.setattr("sys.argv", ["generate_schema", "--check"])
    assert generate_schema.main() == 0

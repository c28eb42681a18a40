"""No command that shows a change or a file shows a secret, on a control plane with a real API server."""

import json

import pytest
import yaml

from lab import binaries
from lab.config import API_VERSION, TOKEN
from lab.sandbox import Sandbox
from tests.e2e.changing import MANIFESTS
from tests.planted import READABLE, Planter, leaks
from tests.unit.contract import releases, stored
from tests.unit.contract.stored import kubectl

RELEASE = stored.RELEASES[0]
ANYWAY, GIVEN = "--ignore-preflight-errors=all", "--config=/etc/asked.yaml --patches=/etc/patches"
JOIN = f"10.77.0.11:6443 --token={TOKEN} --discovery-token-unsafe-skip-ca-verification --control-plane"
# Each shows planted values, so each must show a mask.
SHOWING = (
    f"rollback --overwrite {ANYWAY} -ojson",
    f"diff {GIVEN} {ANYWAY}",
    f"diff {GIVEN} {ANYWAY} -ojson",
    f"apply --yes {ANYWAY} -ojson",
    f"apply --dry-run --overwrite --skip-phases=preflight,etcd,control-plane {GIVEN} {ANYWAY} -ojson",
    f"upgrade diff v1.34.4 {ANYWAY} --patches=/etc/patches",
    f"upgrade plan v1.34.4 {ANYWAY} --print-config -ojson",
    f"patches diff {GIVEN}",
    f"patches diff {GIVEN} -ojson",
    f"init phase control-plane all --dry-run {GIVEN} {ANYWAY}",
    f"init phase kubelet-config --dry-run {GIVEN} {ANYWAY}",
    f"init phase upload-config all --dry-run {GIVEN}",
    f"join phase control-plane-prepare control-plane --dry-run {JOIN} --patches=/etc/patches {ANYWAY}",
    f"adopt --yes {ANYWAY} -ojson",
)


def edit(box, path, change):
    value = yaml.safe_load(box.read(path))
    change(value)
    box.write(path, yaml.safe_dump(value), mode=0o600)


def component(planter):
    return {"extraArgs": planter.flags(), "extraEnvs": planter.variables()}


def plant(box, planter):
    """In the cluster's ConfigMap, in hand edits, and in a configuration and patches that are yet to be applied."""
    config_map = json.loads(kubectl(box, "get", "cm/kubeadm-config", "-nkube-system", "-ojson"))
    cluster = yaml.safe_load(config_map["data"]["ClusterConfiguration"])
    uploaded = component(planter)
    config_map["data"]["ClusterConfiguration"] = yaml.safe_dump(cluster | {"controllerManager": uploaded})
    kubectl(box, "replace", "-f-", input=json.dumps(config_map))

    edit(box, f"{MANIFESTS}/kube-scheduler.yaml", lambda pod: pod["spec"]["containers"].append(planter.sidecar()))
    edit(box, f"{stored.OWN}/config.yaml", lambda config: config.update(planter.kubelet()))
    env_file, flag = f"{stored.OWN}/kubeadm-flags.env", f"--manifest-url-header=a:{planter.secret(('/', '@'))} "
    box.write(env_file, box.read(env_file).replace('="', f'="{flag}'))

    cluster["scheduler"] = component(planter)
    changed = {"value": planter.secret()}  # Under names that stay, so that only a value differs.
    cluster["controllerManager"] = {key: [entries[0] | changed, *entries[1:]] for key, entries in uploaded.items()}
    cluster["apiServer"]["extraArgs"] += [{"name": name, "value": value} for name, value in READABLE.items()]
    init = {"apiVersion": API_VERSION, "kind": "InitConfiguration"}
    init["nodeRegistration"] = {"kubeletExtraArgs": planter.flags()}
    box.write("/etc/asked.yaml", yaml.safe_dump_all([init, cluster]))
    box.write("/etc/patches/kube-apiserver.yaml", yaml.safe_dump({"spec": {"containers": [planter.sidecar()]}}))
    box.write("/etc/patches/kubeletconfiguration.yaml", yaml.safe_dump(planter.kubelet()))
    annotations = {"example.com/api-token": planter.secret()}
    box.write("/etc/patches/node.yaml", yaml.safe_dump({"metadata": {"annotations": annotations}}))


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, 3))])
def test_no_output_has_a_planted_secret(tmp_path, seed):
    with Sandbox(tmp_path, hostname=stored.NAME, version=stored.VERSION) as box:
        releases.furnish(box)
        stored.serve(box, RELEASE)
        planter = Planter(seed)
        plant(box, planter)
        shown = {line: box.run("joinctl", *line.split(), check=False).output for line in SHOWING}
        assert {line: text[-2000:] for line, text in shown.items() if "***" not in text} == {}

        shown["doctor"] = box.run("joinctl", "doctor", "-ojson", check=False).output
        assert {line: leaks(text) for line, text in shown.items() if leaks(text)} == {}
        for line in (line for line in SHOWING if line.startswith(("diff", "init phase control-plane"))):
            assert [value for value in READABLE.values() if value not in shown[line]] == []


def test_nor_has_the_dry_run_of_a_first_node(tmp_path):
    planter = Planter(0)
    with Sandbox(tmp_path) as box:
        cluster = {"apiVersion": API_VERSION, "kind": "ClusterConfiguration", "scheduler": component(planter)}
        box.write("/etc/asked.yaml", yaml.safe_dump(cluster | {"encryptionAlgorithm": "ECDSA-P256"}))
        box.path("/bin/etcd").symlink_to(binaries.etcd() / "etcd")
        words = ("joinctl", "init", "--dry-run", "--config=/etc/asked.yaml", ANYWAY)
        for more, env in (
            (("--cri-socket=/run/none.sock",), {"HTTPS_PROXY": planter.url()}),
            (("--disable-agent",), {}),
        ):
            shown = box.run(*words, *more, env=env, check=False).output
            assert (leaks(shown), "--upstream=" in shown) == ([], True), shown

"""An error about a value does not show that value if it is a secret."""

import pytest

from joinctl.cli.app import run
from tests.planted import leaks

HEAD = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: v1.34.3\n"
SECRET = "zqabcdef"
CONTAINER = "spec: {containers: [{name: kube-scheduler, %s}]}"
ENV = f"env: [{{name: APIKEY, value: {SECRET}}}]"


@pytest.mark.parametrize(
    ("config", "patch"),
    [
        (f"scheduler: {{extraArgs: [{{name: api-token, value: {SECRET}}}]}}", ""),
        (f"scheduler: {{extraArgs: [{{name: api-token={SECRET}}}]}}", ""),
        (f"scheduler: {{extraArgs: [{{name: api-token, value: [{SECRET}]}}]}}", ""),
        (f"scheduler: {{extraArgs: {{api-token: {SECRET}}}}}", ""),
        (f"scheduler: {{extraArgs: [--api-token={SECRET}]}}", ""),
        ("scheduler: {extraEnvs: [{name: APIKEY, value: 31415926}]}", ""),
        (f"scheduler: {{extraEnvs: [APIKEY={SECRET}]}}", ""),
        (f"scheduler:\n  extraEnvs:\n  - name: APIKEY\n    value: {SECRET}: a", ""),
        (f"scheduler:\n  extraEnvs:\n  - name: APIKEY\n    value: *{SECRET}", ""),
        (f"etcd: {{external: {{endpoints: ['me:{SECRET}/@a']}}}}", ""),
        ("", CONTAINER % f"args: [--api-token, {SECRET}]"),
        ("", CONTAINER % "env: [{name: APIKEY, value: 31415926}]"),
        ("", CONTAINER % f"env: {{APIKEY: {SECRET}}}"),
        (f"scheduler: {{{ENV.replace('env', 'extraEnvs')}}}", "- {op: test, path: /spec/containers/0/env, value: []}"),
        (
            f"scheduler: {{{ENV.replace('env', 'extraEnvs')}}}",
            "- {op: test, path: /spec/containers/0/env/0/value, value: a}",
        ),
    ],
)
def test_a_mistake_beside_a_secret(tmp_path, capsys, config, patch):
    (tmp_path / "config.yaml").write_text(HEAD + config)
    (tmp_path / "patches").mkdir()
    (tmp_path / "patches" / f"kube-scheduler{'+json' * patch.startswith('-')}.yaml").write_text(patch or "{}")
    status = run(["config", "validate", f"--config={tmp_path}/config.yaml", f"--patches={tmp_path}/patches", "-ojson"])
    shown = "".join(capsys.readouterr())
    assert (status, leaks(shown), "31415926" in shown) == (3, [], False), shown

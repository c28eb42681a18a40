import json
import subprocess
import sys

import pytest

from joinctl.cli import app, workflow
from joinctl.cli.arguments import parse
from joinctl.cli.init import InitFlags
from joinctl.cli.join import JoinFlags
from joinctl.host.proxies import proxy_for
from joinctl.phases.init import INIT
from joinctl.phases.join import JOIN

TOKEN, OTHER_TOKEN, KEY = "aaaaaa.0000000000000001", "bbbbbb.0000000000000002", "ab" * 32
HEAD = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: "


@pytest.fixture
def config(tmp_path):
    def write(text):
        (tmp_path / "config.yaml").write_text(HEAD + text)
        return ["--config", str(tmp_path / "config.yaml")]

    return write


def join(*argv):
    return parse(JoinFlags, list(argv)).read()[0].join


def test_flags_mix_with_the_file_and_win(config):
    file = config(
        "JoinConfiguration\nnodeRegistration: {name: file, taints: []}\n"
        f"discovery: {{bootstrapToken: {{token: {TOKEN}, apiServerEndpoint: 'a:1'}}}}"
    )
    result = join(
        *file, "--control-plane=true", "--node-name", "flag", "--token", OTHER_TOKEN, "--certificate-key", KEY
    )
    assert (result.node_registration.name, result.node_registration.taints) == ("flag", ())
    assert (result.discovery.bootstrap_token.token, result.discovery.tls_bootstrap_token) == (OTHER_TOKEN, OTHER_TOKEN)
    assert (result.discovery.bootstrap_token.api_server_endpoint, result.control_plane.certificate_key) == ("a:1", KEY)


def test_a_key_alone_does_not_make_a_control_plane(monkeypatch):
    monkeypatch.setenv("JOINCTL_CERTIFICATE_KEY", KEY)
    assert join("a:1", "--token", TOKEN, "--apiserver-bind-port", "1").control_plane is None
    assert join("a:1", "--control-plane").control_plane.certificate_key == KEY


def test_with_a_discovery_file_the_token_only_bootstraps(config):
    for argv in (["--discovery-file", "/f"], config("JoinConfiguration\ndiscovery: {file: {kubeConfigPath: /f}}")):
        discovery = join(*argv, "--token", TOKEN).discovery
        assert (discovery.bootstrap_token, discovery.file.kube_config_path, discovery.tls_bootstrap_token) == (
            None,
            "/f",
            TOKEN,
        )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_token_file_beats_the_environment(tmp_path, monkeypatch, encoding):
    monkeypatch.setenv("JOINCTL_TOKEN", OTHER_TOKEN)
    (tmp_path / "token").write_bytes(f"{TOKEN}\r\n".encode(encoding))
    assert join("a:1", "--token-file", str(tmp_path / "token")).discovery.bootstrap_token.token == TOKEN
    assert join("a:1").discovery.bootstrap_token.token == OTHER_TOKEN


def test_the_token_flag_keeps_the_files_other_settings(config):
    file = config(f"InitConfiguration\nbootstrapTokens: [{{ttl: 1h, description: mine}}, {{token: {OTHER_TOKEN}}}]")
    first, second = parse(InitFlags, [*file, "--token", TOKEN]).read()[0].init.bootstrap_tokens
    assert (first.token, first.ttl, first.description, second.token) == (TOKEN, 3600, "mine", OTHER_TOKEN)


@pytest.mark.parametrize(
    ("graph", "words", "expected"),
    [
        (JOIN, "phase kubelet-start lb:6443", ("kubelet-start", ["lb:6443"])),
        (JOIN, "phase control-plane-prepare all lb:6443", ("control-plane-prepare/all", ["lb:6443"])),
        (JOIN, "phase control-plane-join etcd", ("control-plane-join/etcd", [])),
        (JOIN, "lb:6443", (None, ["lb:6443"])),
        (INIT, "phase certs ca", ("certs/ca", [])),
    ],
)
def test_phases_are_named_as_in_kubeadm(graph, words, expected):
    assert workflow.split_words(graph, words.split()) == expected


@pytest.mark.parametrize(
    ("argv", "code"),
    [
        (f"join --tokn={TOKEN}", "InvalidFlag"),
        (f"join a:1 {TOKEN}", "InvalidFlag"),
        ("join a:1 --skip-phases=prefligt", "UnknownPhase"),
        ("join a:1 --wait-for-cluster=1d", "InvalidFlag"),
        ("join a:1 --ignore-preflight-errors=all,Swap", "InvalidFlag"),
        ("init --cloud-provider aws", "InvalidFlag"),
        ("init --feature-gates=A", "InvalidFlag"),
        ("init --config /no/such/file", "ConfigUnreadable"),
    ],
)
def test_a_mistake_exits_3_with_one_json_result_and_no_secret(capsys, argv, code):
    assert app.run([*argv.split(), "--dry-run", "-o=json", "--v=5"]) == 3
    out, err = capsys.readouterr()
    assert (json.loads(out)["ok"], json.loads(out)["error"]["code"]) == (False, code)
    assert f"[{code}]" in err
    assert TOKEN not in out + err


@pytest.mark.parametrize("argument", ["--help", "version"])
def test_start_up_loads_nothing_heavy(argument):
    script = f"import sys; from joinctl.cli.app import run; run([{argument!r}]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "typer" in loaded
    assert not {"kubernetes", "cryptography", "grpc", "yaml", "rich", "pydantic"} & set(loaded)


@pytest.mark.parametrize(
    ("url", "no_proxy", "proxied"),
    [
        ("https://10.0.0.1:6443", "", True),
        ("https://10.0.0.1:6443", "a, 10.0.0.0/8", False),
        ("https://[fd00::1]:6443", "fd00::/8", False),
        ("https://10.0.0.1:6443", "10.0.0.1:443", True),
        ("https://api.corp:6443", "corp", False),
        ("https://corp:6443", ".corp", True),
        ("https://megacorp:6443", "corp", True),
        ("https://127.0.0.1:6443", "", False),
    ],
)
def test_no_proxy_is_read_as_go_reads_it(url, no_proxy, proxied):
    assert proxy_for(url, {"https_proxy": "p:3128", "NO_PROXY": no_proxy}) == ("http://p:3128" if proxied else None)


def test_flags_of_older_kubeadms_are_taken(capsys):
    older = ["--skip-headers", "--log-file", "/a", "--experimental-output", "json"]
    assert app.run(["config", "images", "list", "--kubernetes-version=1.31.4", *older]) == 0
    assert json.loads(capsys.readouterr().out)["kind"] == "Images"

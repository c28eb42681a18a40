"""`joinctl cloud-init` and `joinctl certs`. The printed scripts really run, in a folder, with a recording joinctl."""

import base64
import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from joinctl.cli import app

TOKEN, OTHER_TOKEN, KEY = "abcdef.0123456789abcdef", "ghijkl.fedcba9876543210", "c0ffee00" * 8
JOIN = ["10.0.0.1:6443", "--discovery-token-ca-cert-hash", "sha256:" + "ab" * 32]
WORKER = [*JOIN, "--token", TOKEN]
HEADER = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: "
AWKWARD = 'it\'s "so" $(touch ran) `touch ran` ${HOME} {{ x }} %s \\n\nEOF\n  two'
COREUTILS = ("cat", "chmod", "cp", "mkdir", "mv", "rm", "touch")
RECORDER = """#!/bin/sh
printf '%s\\0' "$@" >"$ROOT/arguments"
rm -rf "$ROOT/seen"; cp -a "$ROOT/etc/joinctl" "$ROOT/seen"
exit "$STATUS"
"""


@pytest.fixture
def joinctl(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in ("JOINCTL_TOKEN", "JOINCTL_CERTIFICATE_KEY"):
        monkeypatch.delenv(name, raising=False)

    def run(*argv, expect=0):
        code = app.run(list(argv))
        printed = capsys.readouterr()
        assert code == expect, printed.err
        return printed

    return run


@pytest.fixture
def made(joinctl):
    return json.loads(joinctl("certs", "new-cluster", "s", "--encryption-algorithm=ECDSA-P256", "-o", "json").out)


@pytest.fixture
def node(tmp_path):
    root = tmp_path / "node"
    (root / "usr/local/bin").mkdir(parents=True)
    (root / "bin").mkdir()
    for name, text in {"joinctl": RECORDER, "sleep": "#!/bin/sh\n"}.items():
        (root / "bin" / name).write_text(text)
        (root / "bin" / name).chmod(0o755)
    (root / "bin/python3").symlink_to(sys.executable)

    path = [f"{root}/bin", "/usr/bin", "/bin"]

    def only(downloader):
        """Leaves the node one program to download with."""
        del path[1:]
        if downloader != "python3":
            (root / "bin/python3").unlink()
        for name in {downloader, "sh", "sed", "sha256sum", *COREUTILS} - {"python3"}:
            (root / "bin" / name).symlink_to(shutil.which(name))

    def moved(text):
        for folder in ("/etc/joinctl", "/etc/kubernetes", "/usr/local/bin"):
            text = text.replace(folder, f"{root}{folder}")
        return text

    def run(script="sh /etc/joinctl/bootstrap.sh", status=0):
        env = {"PATH": ":".join(path), "ROOT": str(root), "STATUS": str(status)}
        return subprocess.run(["sh", "-c", moved(script)], env=env, cwd=root, capture_output=True, text=True)

    def boot(user_data, status=0):
        if user_data.startswith("#!"):
            return run(user_data, status)
        for name, content in files(user_data).items():
            file = root / "etc/joinctl" / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(moved(content.decode()).encode() if name == "bootstrap.sh" else content)
        return run(*yaml.safe_load(user_data)["runcmd"], status)

    def arguments():
        return (root / "arguments").read_bytes().decode().replace(str(root), "").split("\0")[:-1]

    return SimpleNamespace(root=root, only=only, run=run, boot=boot, arguments=arguments, seen=root / "seen")


def files(user_data):
    entries = yaml.safe_load(user_data)["write_files"]
    assert {entry["permissions"] for entry in entries} == {"0600"}
    return {
        entry["path"].removeprefix("/etc/joinctl/"): (
            base64.b64decode(entry["content"]) if "encoding" in entry else entry["content"].encode()
        )
        for entry in entries
    }


def left_on(node):
    return "".join(path.read_text() for path in (node.root / "etc/joinctl").rglob("*") if path.is_file())


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode())
    return name


@pytest.mark.parametrize("style", ["cloud-config", "sh"])
def test_values_and_files_arrive_unchanged(joinctl, node, style):
    patches = {
        "it's $(here)/node.yaml": f"# {AWKWARD.splitlines()[0]} \n"
        + yaml.safe_dump({"metadata": {"annotations": {"a": AWKWARD}}}),
        "kubeletconfiguration.yaml": "# é\r\nmaxPods: 50",
    }
    for name, text in patches.items():
        write(f"p/{name}", text)
    given = ["--ignore-preflight-errors", AWKWARD, "--provider-id=x://{instance_id}", "--node-ip", "{local_ipv4}"]
    printed = joinctl("cloud-init", *WORKER, "--format", style, "--patches", "p", *given)
    assert printed.out.isascii()
    assert "stays readable" in printed.err
    assert node.boot(printed.out).returncode == 0
    added = ["--wait-for-cluster=15m", "--token-file=/etc/joinctl/secrets/token", "--patches=/etc/joinctl/patches"]
    assert node.arguments() == ["join", *JOIN, *given, *added]
    assert {name: (node.seen / "patches" / name).read_bytes().decode() for name in patches} == patches
    assert (node.seen / "secrets/token").read_text() == f"{TOKEN}\n"
    assert style != "sh" or (node.seen / "secrets/token").stat().st_mode & 0o777 == 0o600
    assert not (node.root / "ran").exists()
    assert TOKEN not in left_on(node)


def test_a_failure_keeps_the_secrets_and_a_success_leaves_a_config_without_them(joinctl, node):
    discovery = {"bootstrapToken": {"apiServerEndpoint": JOIN[0], "token": TOKEN, "caCertHashes": [JOIN[2]]}}
    config = f"{HEADER}JoinConfiguration\n" + yaml.dump(
        {"discovery": discovery, "controlPlane": {"certificateKey": KEY}}
    )
    assert node.boot(joinctl("cloud-init", "--config", write("j.yaml", config)).out, status=5).returncode == 5
    assert node.run().returncode == 0
    assert "--config=/etc/joinctl/secrets/config.yaml" in node.arguments()
    assert (node.seen / "secrets/config.yaml").read_text() == config
    assert TOKEN not in left_on(node)
    assert KEY not in left_on(node)
    assert node.run().returncode == 0
    assert "--config=/etc/joinctl/config.yaml" in node.arguments()
    assert yaml.safe_load((node.seen / "config.yaml").read_text())["controlPlane"] == {}


def test_two_tokens_travel_in_the_config(joinctl):
    carried = files(joinctl("cloud-init", *WORKER, "--tls-bootstrap-token", OTHER_TOKEN).out)
    discovery = yaml.safe_load(carried.pop("secrets/config.yaml"))["discovery"]
    assert discovery == {"bootstrapToken": {"token": TOKEN}, "tlsBootstrapToken": OTHER_TOKEN}
    assert not any(token.encode() in content for content in carried.values() for token in (TOKEN, OTHER_TOKEN))


def test_a_discovery_files_credentials_are_a_secret(joinctl):
    kubeconfig = {"clusters": [{"cluster": {"server": "https://a:1"}}], "users": [{"user": {"token": TOKEN}}]}
    carried = files(joinctl("cloud-init", "--discovery-file", write("d.conf", yaml.dump(kubeconfig))).out)
    assert [name for name, content in carried.items() if TOKEN.encode() in content] == ["secrets/discovery.yaml"]


def test_secrets_come_from_files_and_the_environment_but_a_worker_gets_no_key(joinctl, monkeypatch):
    monkeypatch.setenv("JOINCTL_TOKEN", TOKEN)
    monkeypatch.setenv("JOINCTL_CERTIFICATE_KEY", KEY)
    assert sorted(files(joinctl("cloud-init", "kubeadm", "join", *JOIN).out)) == ["bootstrap.sh", "secrets/token"]
    carried = files(joinctl("cloud-init", *JOIN, "--control-plane", "--token-file", write("t", OTHER_TOKEN)).out)
    assert carried["secrets/token"].decode().strip() == OTHER_TOKEN
    assert carried["secrets/certificate-key"].decode().strip() == KEY


def test_a_worker_gets_no_key_even_from_arguments_that_serve_every_role(joinctl):
    init = f"{HEADER}InitConfiguration\ncertificateKey: {KEY}\nbootstrapTokens: [{{token: {OTHER_TOKEN}}}]\n"
    config = write("all.yaml", f"{init}---\n{HEADER}JoinConfiguration\n")
    user_data = joinctl("cloud-init", *WORKER, "--certificate-key", KEY, "--config", config).out
    assert KEY not in user_data
    assert OTHER_TOKEN not in user_data


def test_a_command_fetches_the_secret_and_is_tried_again(joinctl, node):
    command = "if [ -e tried ]; then cat 'the store'; else touch tried; echo half; exit 1; fi"
    printed = joinctl("cloud-init", *JOIN, "--token-command", command)
    assert "SecretsInUserData" not in printed.err
    (node.root / "the store").write_text(TOKEN)
    assert node.boot(printed.out).returncode == 0
    assert (node.seen / "secrets/token").read_text() == TOKEN
    assert (node.seen / "secrets/token").stat().st_mode & 0o777 == 0o600
    (node.root / "the store").unlink()
    again = node.run()
    assert (again.returncode, "SecretCommandFailed" in again.stderr) == (0, True)
    assert not (node.seen / "secrets/token").exists()


@pytest.mark.parametrize("program", ["curl", "python3", "wget"])
def test_a_download_is_run_only_if_its_checksum_matches(joinctl, node, tmp_path, program):
    node.only(program)
    write("www/joinctl", RECORDER)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "www"))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    install = ["cloud-init", *WORKER, f"--install-from=http://127.0.0.1:{server.server_port}/joinctl?a=1&b='$(x)'[\"\\"]
    try:
        assert node.boot(joinctl(*install, "--install-sha256", "0" * 64).out).returncode == 4
        assert not list((node.root / "usr/local/bin").iterdir())
        assert not node.seen.exists()
        right = hashlib.sha256(RECORDER.encode()).hexdigest()
        assert node.boot(joinctl(*install, "--install-sha256", right).out).returncode == 0
    finally:
        server.shutdown()
        server.server_close()
    assert node.run().returncode == 0


def test_a_download_that_could_not_be_stored_is_not_tried(joinctl, node):
    (node.root / "usr/local/bin").rmdir()
    install = ["--install-from=http://127.0.0.1:1/joinctl", "--install-sha256", "0" * 64]
    booted = node.boot(joinctl("cloud-init", *WORKER, *install).out)
    assert (booted.returncode, "[FileAccess]" in booted.stderr) == (1, True)


def test_new_cluster_makes_its_secrets_once(joinctl, made):
    public = x509.load_pem_x509_certificate(made["caCert"].encode()).public_key()
    digest = hashlib.sha256(public.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).hexdigest()
    assert made["caCertHash"] == f"sha256:{digest}"
    assert {Path("s", name).stat().st_mode & 0o077 for name in ("", "ca.key", "token", "certificate-key")} == {0}
    Path("s/token").unlink()
    again = json.loads(joinctl("certs", "new-cluster", "s", "-o", "json").out)
    assert [name for name in made if made[name] != again[name]] == ["token"]
    joinctl("certs", "new-cluster", "other", "--encryption-algorithm=ECDSA-P256")
    Path("other/ca.key").replace("s/ca.key")
    assert "not the key of ca.crt" in joinctl("certs", "new-cluster", "s", expect=3).err
    assert len(bytes.fromhex(joinctl("certs", "certificate-key").out.strip())) == 32


def test_each_role_gets_only_its_own_secrets(joinctl, made):
    def secrets_of(*arguments):
        carried = files(joinctl("cloud-init", "--secrets", "s", *arguments).out)
        assert ("--init" in arguments) != (made["caCertHash"].encode() in carried["bootstrap.sh"])
        return {name.removeprefix("secrets/") for name in carried if name.startswith("secrets/")}

    assert secrets_of(JOIN[0]) == {"token"}
    assert secrets_of(JOIN[0], "--control-plane") == {"token", "certificate-key"}
    assert secrets_of("--init") == {"token", "ca.key"}
    assert secrets_of("--init", "--control-plane-endpoint=a:1", "--ca-key-command=x") == {"token", "certificate-key"}


def test_the_first_node_gets_the_ca_and_never_replaces_another(joinctl, made, node):
    user_data = joinctl("cloud-init", "--init", "--secrets=s", "--control-plane-endpoint", JOIN[0]).out
    assert node.boot(user_data).returncode == node.run().returncode == 0
    assert {"--upload-certs", "--skip-token-print", "--skip-certificate-key-print"} <= set(node.arguments())
    pki = node.root / "etc/kubernetes/pki"
    assert (pki / "ca.key").read_text() == Path("s/ca.key").read_text()
    (pki / "ca.crt").write_text("another")
    assert node.boot(user_data).returncode == 2
    assert (pki / "ca.crt").read_text() == "another"


def test_large_user_data_is_warned_of(joinctl):
    assert "16 KiB" not in joinctl("cloud-init", *WORKER).err
    write("p/node.yaml", f"metadata: {{annotations: {{a: {'x' * 16000}}}}}")
    assert "gzip" in joinctl("cloud-init", *WORKER, "--patches=p").err


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "endpoint"),
        (JOIN, "token"),
        ([JOIN[0], "--token", TOKEN], "--discovery-token-ca-cert-hash"),
        ([*JOIN, "--token", TOKEN + "0"], "InvalidToken"),
        ([*JOIN, "--token-file=missing"], "--token-command"),
        ([*WORKER, "--token-command=x"], "conflict"),
        ([*WORKER, "--certificate-key-command=x"], "--control-plane"),
        (["--init", "--cert-dir=pki"], "absolute"),
        ([*WORKER, "--ca-key-command=x"], "--init"),
        ([*WORKER, "--node-label=node-role.kubernetes.io/worker="], "kubectl label"),
        ([*WORKER, "--node-label=a={region} x"], "InvalidLabel"),
        ([*WORKER, "--node-taint=a=b:Never"], "InvalidTaint"),
        ([*WORKER, "--patches=missing"], "PatchUnreadable"),
        ([*WORKER, "--wait-for-cluster=soon"], "--wait-for-cluster"),
        ([*WORKER, "--skip-phases=nothing"], "UnknownPhase"),
        ([*WORKER, "--no-such-flag"], "--no-such-flag"),
        ([*WORKER, "extra"], "extra"),
        ([*WORKER, "--dry-run"], "dry run"),
        ([*WORKER, "--secrets=missing"], "new-cluster"),
        ([*WORKER, "--install-from=https://example.com/joinctl"], "SHA-256"),
        ([*WORKER, "--install-from=file:///joinctl", "--install-sha256", KEY], "http"),
        (["--init", "--pod-network-cidr=10.0.0.0/33"], "--pod-network-cidr"),
    ],
)
def test_mistakes_are_refused_before_any_machine_boots(joinctl, arguments, said):
    printed = joinctl("cloud-init", *arguments, expect=3)
    assert said in printed.err
    assert printed.out == ""
    assert TOKEN[7:] not in printed.err


def test_the_example_writes_a_whole_cluster(tmp_path):
    examples = Path(__file__).parents[3] / "scripts/cloud-init"
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    subprocess.run([examples / "cluster.sh", tmp_path, JOIN[0], examples / "init.yaml"], env=env, check=True)
    tokens = {files(path.read_text())["secrets/token"] for path in tmp_path.glob("*.yaml")}
    assert tokens == {(tmp_path / "secrets/token").read_bytes()}


@pytest.mark.parametrize("style", ["cloud-config", "sh"])
def test_a_file_that_a_flag_names_is_put_in_place_once(joinctl, node, style):
    target = "/etc/kubernetes/pki/it's `touch ran` $HOME/keys.yaml"
    arguments = ["cloud-init", "--init", "--format", style, "--kubernetes-version=v1.34.3"]
    arguments.append(f"--apiserver-extra-args=encryption-provider-config={target}")
    assert f"add --file {target}=FILE" in joinctl(*arguments).err
    printed = joinctl(*arguments, "--file", f"{target}={write('a=b.yaml', AWKWARD)}")
    assert ("NotCarried" in printed.err, "SecretsInUserData" in printed.err) == (False, True)
    assert node.boot(printed.out).returncode == 0
    placed = node.root / target[1:]
    assert (placed.read_text(), placed.stat().st_mode & 0o777) == (AWKWARD, 0o600)
    assert "EOF" not in left_on(node)
    placed.write_text("rotated")
    assert (node.run().returncode, placed.read_text()) == (0, "rotated")


@pytest.mark.parametrize("value", ["keys.yaml", "relative=keys.yaml", "/etc/=keys.yaml", "/etc/a=absent.yaml"])
def test_a_file_needs_a_place_and_a_content(joinctl, value):
    write("keys.yaml", "a")
    printed = joinctl("cloud-init", *WORKER, "--file", value, expect=3)
    assert (printed.out, "--file" in printed.err) == ("", True)

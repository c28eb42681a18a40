"""What scripts read from kubeadm, they can read from joinctl. Both run against one real API server."""

import json
import re
import shlex
import sys
import time

import pytest
import yaml

from lab import binaries
from lab.cache import CHECKOUT
from lab.config import CERTIFICATE_KEY, TOKEN
from lab.process import wait_for
from lab.sandbox import Sandbox
from tests import callers

LINK, ADMIN = "/run/link/kubeadm", "/etc/kubernetes/admin.conf"
CONFIG = "--config=/etc/init.yaml"
IMAGES = f"config images list --kubernetes-version={callers.RELEASE}"


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("box")) as box:
        start = f"import sys\nsys.path.insert(0, {str(CHECKOUT)!r})\nfrom joinctl.__main__ import main\nmain()\n"
        box.write("/run/link/joinctl", f"#!{sys.executable}\n{start}", mode=0o755)
        box.path(LINK).symlink_to("joinctl")
        box.write("/etc/init.yaml", callers.kubespray("node1", box.address, f"{box.address}:6443"))
        for phase in ("certs all", "kubeconfig all", "etcd local", "control-plane apiserver"):
            box.run(LINK, "init", "phase", *phase.split(), CONFIG)
        for name in ("etcd", "kube-apiserver"):
            pod = yaml.safe_load(box.read(f"/etc/kubernetes/manifests/{name}.yaml"))
            command = pod["spec"]["containers"][0]["command"]
            box.start(binaries.etcd() / name if name == "etcd" else name, *command[1:])
        ready = ("kubectl", "--kubeconfig=/etc/kubernetes/super-admin.conf", "get", "--raw=/readyz")
        wait_for("the API server", lambda: box.run(*ready), timeout=120)
        box.run(LINK, "init", "phase", "bootstrap-token", CONFIG)
        box.run("kubeadm", "token", "create", TOKEN, "--ttl=0", "--description=a <b> & ü")
        yield box


def both(box, line, *more):
    """kubeadm's stdout and joinctl's, or None for a failure."""
    results = [box.run(program, *shlex.split(line), *more, check=False) for program in ("kubeadm", LINK)]
    assert "Traceback" not in results[1].stderr
    return [None if result.returncode else result.stdout for result in results]


@pytest.mark.parametrize(
    ("line", "format"),
    [
        (IMAGES, "text"),
        (IMAGES, 'jsonpath={range .images[*]}{@}{"\\n"}{end}'),
        (IMAGES, 'go-template={{range .images}}{{printf "%s\\n" .}}{{end}}'),
        (f"{IMAGES} --allow-missing-template-keys=false", "jsonpath={.nothing}"),
        ("token list", 'jsonpath={.token}{"\\t"}{.groups}{"\\t"}{.expires}{"\\n"}'),
        ("token list", 'go-template={{if not .expires}}{{.token}} {{.description}}{{"\\n"}}{{end}}'),
        ("token list", "jsonpath-as-json={.usages}"),
        (f"certs check-expiration {CONFIG}", "jsonpath={.certificates[?(@.residualTime<3456000.0)]}"),
        (f"certs check-expiration {CONFIG}", "jsonpath={.certificates[?(@.residualTime<34560000.0)].name}"),
        ("version", "short"),
    ],
)
def test_the_output_is_kubeadms(box, line, format):
    theirs, ours = both(box, line, "-o", format)
    assert (theirs is None) == ("nothing" in format)
    assert ours == theirs


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["jsonpath-file", "go-template-file", "templatefile"])
def test_a_template_may_be_in_a_file_as_windows_saves_it(box, kind):
    text = "{.images[0]}\n" if kind == "jsonpath-file" else "{{index .images 0}}\n"
    box.write("/etc/plain", text)
    box.write("/etc/windows", text.replace("\n", "\r\n").encode("utf-16"))
    theirs = box.run("kubeadm", *IMAGES.split(), f"-o={kind}=/etc/plain").stdout
    assert box.run("joinctl", *IMAGES.split(), f"-o={kind}=/etc/windows").stdout == theirs


def test_the_version_is_kubernetes_own_only_under_kubeadms_name(box):
    def fields(text):
        return re.findall(r'^kubeadm version: &version.Info|\b(?:Major|Minor|GitVersion|Platform):"[^"]*"', text)

    theirs, ours = both(box, "version")
    assert fields(ours) == fields(theirs) != []
    theirs = json.loads(box.run("kubeadm", "version", "-o", "json").stdout)["clientVersion"]
    for program in (LINK, "joinctl"):
        ours = json.loads(box.run(program, "version", "-o", "json").stdout)
        assert all(ours["clientVersion"][key] == theirs[key] for key in ("major", "minor", "gitVersion", "platform"))
    assert box.run("joinctl", "version", "-o", "short").stdout == f"v{ours['version']}\n"
    assert box.run("joinctl", "--version").stdout.startswith(f"joinctl v{ours['version']} ")


@pytest.mark.parametrize("program", [LINK, "joinctl"])
def test_the_key_is_on_the_third_and_last_line(box, program):
    words = ("init", "phase", "--config", "/etc/init.yaml", "upload-certs", "--upload-certs")
    ours = box.run(program, *words).stdout.splitlines()
    assert ours == box.run("kubeadm", *words).stdout.splitlines()
    assert ours[2:] == [CERTIFICATE_KEY]


@pytest.mark.parametrize("endpoint", ["", "10.77.0.11:6443"])
def test_the_last_two_lines_are_the_workers_command(box, endpoint):
    init = callers.document(
        "Init", bootstrapTokens=[{"token": "joined.0123456789abcdef"}], certificateKey=CERTIFICATE_KEY
    )
    cluster = callers.cluster(endpoint, certificatesDir="/etc/kubernetes/ssl")
    box.write("/etc/show.yaml", yaml.safe_dump_all([init, cluster]))
    line = "init phase show-join-command --config=/etc/show.yaml"
    # kubeadm's phase takes no --config.
    others = "preflight,certs,kubeconfig,etcd,control-plane,kubelet-start,wait-control-plane,upload-config"
    skip = f"--skip-phases={others},mark-control-plane,kubelet-finalize,addon"
    theirs = box.run("kubeadm", "init", "--config=/etc/show.yaml", skip).stdout.splitlines()[-2:]
    ours = box.run(LINK, *line.split()).stdout.splitlines()[-2:]
    expected = " ".join(theirs).replace("\\", "").split()
    assert [each.split() for each in ours] == [each.split() for each in theirs]
    assert ours[0].startswith("kubeadm join ")
    own = box.run("joinctl", *line.split()).stdout.splitlines()
    assert " ".join(own[-2:]).split() == ["joinctl", *expected[1:]]
    assert next(each for each in own if "joinctl join" in each).split() == ["joinctl", *expected[1:]]


@pytest.mark.parametrize(
    "line",
    [
        f"--kubeconfig {ADMIN} token create --print-join-command --ttl=0",
        f"token --kubeconfig={ADMIN} --ttl 1h create -v 2 --print-join-command=true",
    ],
)
def test_flags_may_stand_before_the_command(box, line):
    theirs, ours = (re.sub(r"--token \S+", "", text).split() for text in both(box, line))
    assert ours == theirs


def test_the_image_lists_of_kubespray_and_kind(box):
    external = {"external": {"endpoints": ["https://10.77.0.12:2379"]}}
    cluster = callers.cluster("") | {
        "etcd": external,
        "dns": {"imageRepository": "mirror.example", "imageTag": "v1.1.1"},
    }
    box.write("/etc/images.yaml", yaml.safe_dump(cluster))
    theirs, ours = both(box, "config images --config=/etc/images.yaml list")
    assert ours == theirs
    assert "mirror.example" in ours
    assert box.run(LINK, *IMAGES.split()).stderr == ""  # kind reads both streams as one.


def test_renewal_only_writes_files_under_kubeadms_name(box):
    before = box.read("/etc/kubernetes/ssl/front-proxy-client.crt")
    box.run(LINK, "certs", "renew", "front-proxy-client", CONFIG)
    assert box.read("/etc/kubernetes/ssl/front-proxy-client.crt") != before


def test_a_token_can_be_asked_for_again(box):
    def create(token, *more):
        return json.loads(box.run("joinctl", "token", "create", token, *more, "-ojson", check=False).stdout)

    token, again = "repeat.0123456789abcdef", "--if-not-exists"
    first = create(token, again)
    assert (first["token"], first["alreadyDone"]) == (token, False)
    assert create(token, again, "--ttl=1h") == first | {"alreadyDone": True}
    for words in ([token], ["repeat.aaaaaaaaaaaaaaa1", again], [token, again, "--groups=system:bootstrappers:other"]):
        assert create(*words)["error"]["code"] == "TokenExists"
    assert box.run("joinctl", "token", "create", token, again).output == f"{token}\n"

    stale = "expire.0123456789abcdef"  # No controller runs here to collect it.
    create(stale, "--ttl=1s")
    time.sleep(1)
    fresh = create(stale, again)
    assert not fresh["alreadyDone"]
    assert f"{stale}{fresh['expires']}" in box.run("kubeadm", "token", "list", "-ojsonpath={.token}{.expires}").stdout

import json
import shlex

import pytest

from joinctl.documents import dump
from joinctl.engine.redaction import diff, hidden, masked
from joinctl.kubelet.flags import Flag, env_file
from tests.planted import READABLE, Planter, leaks


def pod(planter):
    readable = [f"--{name}={value}" for name, value in READABLE.items()]
    own = {"name": "main", "command": ["main", *planter.words(), *readable], "env": planter.variables()}
    return {"kind": "Pod", "spec": {"containers": [own, planter.sidecar()]}}


def forms(planter):
    """Each way in which a command shows such values."""
    flags = [*planter.flags(), *({"name": name, "value": value} for name, value in READABLE.items())]
    cluster = {"apiServer": {"extraArgs": flags, "extraEnvs": planter.variables()}}
    config_map = {"data": {"ClusterConfiguration": dump(cluster), "kubelet": dump(planter.kubelet())}}
    yield json.dumps(hidden(pod(planter)))
    yield json.dumps(hidden(config_map))
    yield masked(dump(cluster))
    yield masked(json.dumps(cluster))
    yield masked(shlex.join(pod(planter)["spec"]["containers"][0]["command"]), is_file=True)
    yield masked(diff(dump(pod(planter)), dump(pod(planter)), context=99), is_file=True)
    yield diff("", dump(config_map))
    yield diff("", env_file(Flag(each["name"], each["value"]) for each in flags).decode())


def test_no_planted_secret_is_shown_and_all_else_is():
    for seed in range(50):
        for shown in forms(Planter(seed)):
            assert leaks(shown) == [], seed
            assert [value for value in READABLE.values() if value not in shown] == [], shown


def test_a_changed_secret_is_a_changed_line_and_another_is_not():
    old, new = (dump({"a": 1, "password": word, "token": "same"}) for word in ("one", "two"))
    assert diff(old, new).splitlines()[1:] == [" a: 1", "-password: '***'", "+password: '***'", " token: '***'"]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ('I1231 flags.go:64] FLAG: --api-token="a b"', 'I1231 flags.go:64] FLAG: --api-token="***"'),
        ('invalid argument "a b" for "--api-token" flag: no', 'invalid argument "***" for "--api-token" flag: no'),
        ('{"level":"error","secret":"a"} and more', '{"level":"error","secret":"***"} and more'),
        ("dial me:a/b@c@proxy:3128 failed", "dial ***@proxy:3128 failed"),
        ("run -password=a -user b -token c", "run -password=*** -user b -token ***"),
        ("host=db password=a user=b", "host=db password=*** user=b"),
        ("https://a:1,https://me:b@c:2", "https://a:1,https://***@c:2"),
        ("broken: [\n- name: APIKEY\n  value: a\n", "broken: [\n- name: APIKEY\n  value: ***\n"),
        ("broken: [\npassword: a b\n", "broken: [\npassword: ***\n"),
    ],
)
def test_a_log_or_a_broken_file_loses_only_its_secret(text, shown):
    assert masked(text, is_file=True) == shown


@pytest.mark.parametrize(
    "text",
    [
        "give --certificate-key or --token to join",
        "--discovery-token-ca-cert-hash=sha256:00 --token-ttl=1h --requestheader-group-headers=X-Remote-Group",
        "--feature-gates=ServiceAccountTokenJTI=true,Other=false",
        "kubectl taint node a example.com/my-key=value:NoSchedule",
        "registry.example:5000/etcd:3.5@sha256:00 and https://registry.example:5000/a@sha256:00",
        "GOOGLE_APPLICATION_CREDENTIALS=/etc/gcp/account.json",
        "tolerations:\n- {key: a, topologyKey: b}\ntlsPrivateKeyFile: /etc/a\n",
        "cannot read the Secret kubeadm-certs: forbidden\ntoken abcdef: it has expired",
    ],
)
def test_what_is_no_secret_stays(text):
    assert masked(text) == text

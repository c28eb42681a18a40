"""What an upgrade finds in the cluster: removed APIs, a Corefile that is refused, and data from before an upgrade."""

import pytest

from joinctl.change import corefile
from joinctl.config.model import ClusterConfiguration
from joinctl.objects import coredns
from joinctl.releases import RELEASES
from joinctl.versions import Version
from tests.simulation.api import Api
from tests.simulation.world import NEW, OLD

pytestmark = pytest.mark.cluster_wide

COREFILE = "/api/v1/namespaces/kube-system/configmaps/coredns"
METRIC = 'apiserver_requested_deprecated_apis{{group="{}",removed_release="{}",resource="{}",subresource="{}",version="v1beta1"}} 1'  # noqa: E501


def test_the_plan_asks_each_api_server_for_the_apis_that_go(cluster, monkeypatch):
    samples = {
        "cp1": [("a.k8s.io", "1.35", "later", ""), ("", "", "endpoints", ""), ("a.k8s.io", "1.34", "both", "")],
        "cp2": [("a.k8s.io", "1.34", "both", ""), ("a.k8s.io", "1.34", "both", "status"), ("", "1.34", "core", "")],
    }
    read = Api._read

    def with_metrics(api, server, place, *others):
        name = next(node.name for node in api.world.control_planes if node.process("kube-apiserver") is server)
        if place == "/metrics" and name in samples:
            return 200, "\n".join(METRIC.format(*each) for each in samples[name]).encode()
        return (403, b"Forbidden") if place == "/metrics" else read(api, server, place, *others)

    monkeypatch.setattr(Api, "_read", with_metrics)
    plan = cluster.run("cp1", "upgrade", "plan", NEW)
    assert (plan["exit"], [each["code"] for each in plan["findings"]]) == (0, ["NotChecked", *["RemovedApi"] * 2])
    unchecked, *removed = (each["cause"] for each in plan["findings"])
    assert ("on cp3" in unchecked, "Forbidden" in unchecked) == (True, True)
    assert removed == [
        "v1.34 removes both of a.k8s.io/v1beta1, which a client has asked for on cp1, cp2",
        "v1.34 removes core of v1beta1, which a client has asked for on cp2",
    ]
    assert cluster.run("cp1", "upgrade", "plan", "v1.33.5")["findings"] == []


@pytest.mark.parametrize(
    ("lines", "takes", "refuses", "number"),
    [
        ("header {\n  SET ra\n  response clear aa\n}", "1.12.3", "1.12.4", 3),
        ("header { clear aa }", "1.12.3", "1.12.4", 2),
        ("forward . 10.0.0.1 {\n  # failover NOERROR\n  failover SERVFAIL noerror\n}", "1.13.1", "1.13.2", 4),
        ("secondary example.org", "1.12.1", "1.12.2", 2),
        ("ready {\n  monitor continuously\n  lameduck 5s\n}", "1.14.3", "1.14.4", 4),
        ("any example.org", "1.14.3", "1.14.4", 2),
        ("local {\n  ttl 5\n}", "1.14.3", "1.14.4", 3),
        ('chaos "one\n# {" {\n  x\n}', "1.14.3", "1.14.4", 4),
        ("trace {\n  every 5\n  sample 1\n}", "1.14.3", "1.14.4", 4),
        ("dnstap /s full {\n  extra {/metadata/x}\n  flush 1\n}", "1.14.3", "1.14.4", 4),
    ],
)
@pytest.mark.parametrize("server", [".:53 {{\n{}\n}}\n", "(snippet) {{ # of ours\r\n{}\r\n}}", ".\n{}"])
def test_a_line_is_refused_from_the_release_that_refuses_it(server, lines, takes, refuses, number):
    found = [list(corefile.check(server.format(lines), Version.parse(each))) for each in (takes, refuses, "1.99.0")]
    assert [[(each.source.line, each.warning) for each in problems] for problems in found] == [
        [],
        [(number, False)],
        [(number, True)],
    ]


@pytest.mark.parametrize(
    "text", ["", "}", "{ {", '. { "', ". {\n  log\n  {\n}", ". {\n  ready {\n    import more\n  }\n}"]
)
def test_nothing_else_is_judged(text):
    assert list(corefile.check(text, Version(1, 14, 6))) == []


def test_no_default_corefile_is_refused():
    for entry in RELEASES:
        text = coredns.objects(ClusterConfiguration(kubernetes_version=str(entry.basis)))[0]["data"]["Corefile"]
        assert list(corefile.check(text, Version.parse(RELEASES[-1].coredns_tag))) == []


def test_a_corefile_that_the_new_coredns_refuses_stops_the_upgrade_until_it_is_mended(simulate):
    alone, upgrade = simulate("cp1", version=NEW, etcd_tag=""), ("upgrade", "apply", "v1.35.6", "--yes")
    api = alone.world.api

    def with_rule(rule):
        api.store(api.objects[COREFILE] | {"data": {"Corefile": f".:53 {{\n  header {{\n    {rule}\n  }}\n}}\n"}})

    with_rule("set ra")
    (found,) = (each for each in alone.run("cp1", "upgrade", "plan")["findings"] if each["severity"] == "error")
    assert (found["code"], found["line"], "`set ra`" in found["cause"]) == ("CorefileRefused", 3, True)
    refused = alone.run("cp1", *upgrade)
    assert (refused["exit"], refused["code"], refused["changed"]) == (2, "CorefileRefused", False)
    for flag in ("--ignore-preflight-errors=CorefileRefused", "--skip-phases=addon/coredns"):
        assert alone.run("cp1", *upgrade, "--dry-run", flag)["exit"] == 0
    with_rule(found["fix"].split("`")[1])
    assert alone.run("cp1", *upgrade)["exit"] == 0


@pytest.mark.parametrize("remembers", [True, False])
@pytest.mark.parametrize(("choice", "version"), [(0, NEW), (1, OLD)])
def test_with_the_data_from_before_an_upgrade_all_commands_give_advice_that_works(simulate, remembers, choice, version):
    alone = simulate("cp1", etcd_tag="")
    earlier = dict(alone.world.api.objects)
    assert alone.run("cp1", "upgrade", "apply", NEW, "--yes")["exit"] == 0
    alone.world.api.objects = earlier
    if not remembers:
        alone.world["cp1"].disk.delete("/var/lib/kubelet/joinctl-node.json")
    commands = [
        ("apply", "--yes"),
        ("apply", "--yes", alone.config(kubernetesVersion=NEW)),
        ("diff",),
        ("upgrade", "node"),
    ]
    (fix,) = {each["fix"] for words in commands for each in alone.run("cp1", *words)["error"]["problems"]}
    result = alone.run("cp1", *fix.split("`")[1::2][choice].split()[1:], "--yes")
    assert result["exit"] == 0, result["said"]
    node = alone.world["cp1"]
    assert (node.process("kube-apiserver").version, alone.stored()["kubernetesVersion"]) == (version, version)
    assert (node.process("etcd").version, alone.run("cp1", "diff")["exit"]) == ("3.6.5", 0)

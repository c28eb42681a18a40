"""Changes of the shared ConfigMaps by several nodes: none is lost, going forward or back."""

from datetime import datetime, timezone

import pytest

from joinctl.change import deltas, fixed, showing
from joinctl.inputs.installed import read_installed
from joinctl.machine import Machine
from joinctl.objects import uploads
from tests.unit.nodes import CLUSTER, install, planned

NOW = datetime(2030, 1, 1, tzinfo=timezone.utc)
PROXY = "---\napiVersion: kubeproxy.config.k8s.io/v1alpha1\nkind: KubeProxyConfiguration\n"


@pytest.fixture
def plan(tmp_path):
    def with_flags(**components):
        sections = (
            f"{name}: {{extraArgs: {[{'name': key, 'value': value} for key, value in flags.items()]}}}\n"
            for name, flags in components.items()
        )
        return planned(tmp_path, "".join(sections))

    return with_flags


def config_map(plan):
    return uploads.kubeadm_config(plan.cp.cluster)[0]


def undoing(before, after):
    (delta,) = deltas.of_cluster(after, before, NOW)
    return delta.undoing()


@pytest.mark.parametrize("section", ["scheduler", "controllerManager"])
def test_a_rollback_takes_back_its_own_flag_and_leaves_a_later_one(plan, section):
    later = {"scheduler": {"v": "3"}}
    later[section] = later.get(section, {}) | {"kube-api-qps": "70"}
    back, live = undoing(plan(), plan(scheduler={"v": "3"})), config_map(plan(**later))
    assert back.contested(live) == []
    assert deltas.readable(back.onto(live)) == deltas.readable(config_map(plan(**{section: {"kube-api-qps": "70"}})))


def test_a_flag_that_has_been_changed_again_is_named_and_stays(plan):
    back, live = undoing(plan(), plan(scheduler={"v": "3"})), config_map(plan(scheduler={"v": "4"}))
    assert back.onto(live) == live
    assert back.contested(live) == ["ClusterConfiguration.scheduler.extraArgs[v]"]


@pytest.mark.parametrize(
    ("given", "lost"),
    [
        ({"controllerManager": {"v": "1"}}, ["- scheduler.extraArgs[v]"]),
        ({"scheduler": {"v": "4"}}, ["~ scheduler.extraArgs[v]"]),
        ({"scheduler": {"v": "3", "kube-api-qps": "70"}}, []),
    ],
)
def test_a_file_that_lacks_a_change_which_the_node_has_not_applied_would_undo_it(plan, given, lost):
    found = deltas.undone(plan(**given), plan(scheduler={"v": "3"}), plan().settings)
    assert [line.partition(":")[0] for _, differences in found for line in showing.lines(differences)] == lost


def test_a_node_may_take_back_a_change_that_it_has_applied(plan):
    stored = plan(scheduler={"v": "3"})
    assert list(deltas.undone(plan(), stored, stored.settings)) == []


def test_no_apply_sets_the_stored_version_back(tmp_path, monkeypatch):
    upgraded = planned(tmp_path)
    monkeypatch.setattr("tests.unit.nodes.CLUSTER", CLUSTER.replace("v1.34.3", "v1.33.4"))
    behind = install(planned(tmp_path))
    (problem,) = fixed.problems(behind, upgraded, read_installed(Machine(behind.host.layout)), None)
    assert (problem.code, problem.fix) == ("NotLive", "run `joinctl upgrade node`, and give v1.34.3")


def test_kube_proxy_is_restarted_for_a_change_of_its_configuration_alone(tmp_path):
    found = deltas.of_cluster(planned(tmp_path, f"{PROXY}mode: nftables\n"), planned(tmp_path), NOW)
    assert [delta.item.subject for delta in found] == [
        f"{kind} kube-system/kube-proxy" for kind in ("ConfigMap", "DaemonSet")
    ]

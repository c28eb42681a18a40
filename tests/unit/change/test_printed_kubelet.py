"""A printed KubeletConfiguration is no difference, whatever else a node or the ConfigMap holds."""

import yaml

from tests.unit.change.test_apply import KUBELET
from tests.unit.change.test_settings_in_git import differences, printed


def test_the_first_node_keeps_its_own_values(cluster):
    own = KUBELET | {"providerID": "x://1", "registerWithTaints": [{"key": "own", "effect": "NoSchedule"}]}
    assert cluster.run("cp1", "apply", "--yes", cluster.config(own))["exit"] == 0
    assert not any(differences(cluster, printed(cluster)).values())


def test_what_kubeadm_or_an_editor_left_in_the_config_map_stays(cluster):
    stored = cluster.world.api.objects["/api/v1/namespaces/kube-system/configmaps/kubelet-config"]
    left = {
        "providerID": "x://1",
        "imageMinimumGCAge": "2m",
        "registerWithTaints": [{"key": "a", "effect": "NoSchedule"}],
    }
    cluster.world.api.store(
        stored | {"data": {"kubelet": yaml.safe_dump(cluster.world.stored("kubelet-config") | left)}}
    )
    assert [cluster.run(name, "apply", "--yes")["exit"] for name in cluster.world.nodes] == [0] * 4
    assert "providerID" not in (text := printed(cluster))
    assert not any(differences(cluster, text).values())

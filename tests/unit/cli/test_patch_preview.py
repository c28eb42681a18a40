from joinctl.cli.patch_preview import as_lines, preview
from joinctl.patching import PatchSet
from joinctl.releases.table import NEWEST

KUBELET = {"kind": "KubeletConfiguration", "maxPods": 110, "staticPodPath": "/manifests"}


def test_the_preview_shows_the_order_the_diff_and_who_set_what():
    files = {
        "kubeletconfiguration2.yaml": "# more\nmaxPods: 50\nkubeReserved: {memory: 1Gi}\n",
        "kubeletconfiguration10+merge.yaml": "maxPods: 20\nkubeReserved: {cpu: 100m}\nstaticPodPath: null\n",
        "etcd.yaml": "spec: {}",
    }
    result, problems = preview(PatchSet.of(files, "p"), {"kubeletconfiguration": KUBELET}, NEWEST)
    assert "\n".join(as_lines(result)).splitlines() == [
        "Patches, in the order applied",
        "  etcd.yaml                          strategic  etcd (not on this node)",
        "  kubeletconfiguration10+merge.yaml  merge      kubeletconfiguration",
        "  kubeletconfiguration2.yaml         strategic  kubeletconfiguration",
        "",
        "kubeletconfiguration",
        "@@ -1,3 +1,5 @@",
        " kind: KubeletConfiguration",
        "-maxPods: 110",
        "-staticPodPath: /manifests",
        "+kubeReserved:",
        "+  cpu: 100m",
        "+  memory: 1Gi",
        "+maxPods: 50",
        "Set by",
        "  kubeReserved.cpu     p/kubeletconfiguration10+merge.yaml:2",
        "  kubeReserved.memory  p/kubeletconfiguration2.yaml:3",
        "  maxPods              p/kubeletconfiguration2.yaml:2",
    ]
    assert problems == []


def test_one_broken_target_does_not_hide_the_others():
    files = {"node+json.yaml": "- {op: remove, path: /absent}", "kubeletconfiguration.yaml": "maxPods: 110"}
    result, problems = preview(PatchSet.of(files), {"node": {}, "kubeletconfiguration": KUBELET}, NEWEST)
    assert list(as_lines(result))[4:] == [
        "node",
        "  cannot be patched",
        "",
        "kubeletconfiguration",
        "  no change",
    ]
    assert [problem.code for problem in problems] == ["PatchFailed"]

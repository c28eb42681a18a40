"""When a node forgets a label or a taint that a flag gave it, or that `adopt` found."""

import pytest

from joinctl.config.load import Override, load
from joinctl.kubelet.flags import Flag
from joinctl.node.spec import NodeSpec
from joinctl.patching import PatchSet

LABEL, TAINT = "pool=a", "t=1:NoSchedule"
FLAGS = (Flag("node-labels", LABEL), Flag("register-with-taints", TAINT))
NOTHING = ("{}", "")
SAME = ("{taints: [{key: t, value: '1', effect: NoSchedule}]}", "metadata: {labels: {pool: a}}")
OTHER = ("{kubeletExtraArgs: [{name: node-labels, value: pool=b}]}", "")


def asked(registration, patch, flags=()):
    text = f"apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\nnodeRegistration: {registration}\n"
    given = load(text.encode(), "init.yaml", [Override("InitConfiguration", "patches.directory", "p", "--patches")])
    return NodeSpec.of(given, "init", flags, PatchSet.of({"node.yaml": patch})), given


@pytest.mark.parametrize(
    ("before", "after", "left"),
    [
        (NOTHING, SAME, []),
        (SAME, NOTHING, []),
        (NOTHING, OTHER, [TAINT]),
        (OTHER, OTHER, [LABEL, TAINT]),
        (OTHER, NOTHING, [LABEL, TAINT]),
    ],
)
def test_a_flag_yields_to_a_later_change_of_the_same_key(before, after, left):
    (earlier, _), (later, given) = asked(*before, FLAGS), asked(*after)
    assert [flag.value for flag in later.over(earlier, given).flags] == left

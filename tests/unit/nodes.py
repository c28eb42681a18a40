"""A control plane's plan, written into a folder."""

from dataclasses import replace

from joinctl.config.layout import Layout
from joinctl.config.load import load
from joinctl.engine.changes import Changes
from joinctl.engine.disk import Disk
from joinctl.node import compare
from joinctl.node.facts import HostFacts
from joinctl.node.plan import EtcdMembers, plan
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import NodeSpec
from joinctl.patching import PatchSet

CLUSTER = """\
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
certificatesDir: {root}/pki
etcd: {{local: {{dataDir: {root}/etcd}}}}
"""


def layout_in(root):
    return Layout(
        kubernetes=root, kubelet=root / "kubelet", unfinished=root / "kubelet/unfinished", unit_drop_in=root / "drop-in"
    )


def planned(root, more="", patches=None, **spec):
    """`more` continues the configuration file at its line 6."""
    given = load((CLUSTER.format(root=root) + more).encode(), "cluster.yaml")
    asked = replace(NodeSpec.of(given, "init", (), PatchSet.of(patches or {}, "patches")), **spec)
    found = plan(asked, ClusterSettings.of(given, given.cluster), HostFacts(layout=layout_in(root)), EtcdMembers())
    assert not found.failures
    return found


def install(found, *also):
    changes = Changes()
    for part in (*also, *compare.components(found)):
        changes.apply(*compare.wanted(found, part, changes.read))
    return found


def read(path):
    return Disk().look(path).content

"""The last commit, installed as users would install it, joins a node on the oldest Python and on the newest."""

import itertools
import sys

import pytest

from lab import binaries
from lab.cache import CHECKOUT
from lab.cluster import Cluster, taints
from lab.lab import together
from lab.process import run

PYTHONS = ("3.10", "3.15")


@pytest.fixture
def environments(tmp_path):
    """Each install's name, its virtual environment and its Python."""
    url = f"git+file://{CHECKOUT}"
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path, url)
    sources = {"wheel": next(tmp_path.glob("*.whl")), "git": url}

    def install(choice):
        series, source = choice
        name, python = f"py{series.replace('.', '')}-{source}", binaries.python(series)
        run(python, "-m", "venv", tmp_path / name)
        run(tmp_path / name / "bin/pip", "install", "--quiet", sources[source], timeout=900)
        return name, tmp_path / name, python

    return together(install, itertools.product(PYTHONS, sources))


@pytest.mark.slow
def test_each_install_joins_a_node(environments, open_lab):
    lab = open_lab()
    cluster = Cluster.init(lab, lab.node("cp1"), tool="joinctl")
    for name, environment, python in environments:
        node = lab.add(name, joinctl=False, share=[environment, python.parents[1]])
        lab.start(node)
        node.write("/root/patches/kubeletconfiguration.yaml", "registerWithTaints: [{key: a, effect: NoSchedule}]")
        control_plane = name.endswith("git")
        arguments = (*cluster.join_args(control_plane=control_plane), "--patches", "/root/patches")
        node.run(environment / "bin/joinctl", "join", *arguments)
        cluster.wait_ready(node)
        assert "a:NoSchedule" in taints(cluster.get("node", name))
    assert len(cluster.etcd_members()) == 1 + len(PYTHONS)

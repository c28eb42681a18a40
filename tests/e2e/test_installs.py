"""The last commit, installed as users would install it, joins a node on the oldest Python and on the newest."""

import itertools
import sys
import tempfile
from pathlib import Path

import pytest

from lab import binaries, cache
from lab.cluster import Cluster, taints
from lab.lab import together
from lab.process import run

PYTHONS = ("3.10", "3.15")


@pytest.fixture
def folder():
    """On the cache's disk, since the temporary folder may not allow programs to run."""
    with tempfile.TemporaryDirectory(dir=cache.folder()) as name:
        yield Path(name)


@pytest.fixture
def environments(folder):
    """Each install's name, its virtual environment and its Python."""
    url = f"git+file://{cache.CHECKOUT}"
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, url)
    sources = {"wheel": next(folder.glob("*.whl")), "git": url}

    def install(choice):
        series, source = choice
        name, python = f"py{series.replace('.', '')}-{source}", binaries.python(series)
        run(python, "-m", "venv", folder / name)
        run(folder / name / "bin/pip", "install", "--quiet", sources[source], timeout=900)
        return name, folder / name, python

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

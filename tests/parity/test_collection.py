"""The collection builds with the real ansible-galaxy, and installs from that file and from a git URL."""

import json
import os
import re
import shutil

import pytest
import yaml

from joinctl import __version__
from lab.cache import CHECKOUT
from lab.process import run

SOURCE = CHECKOUT / "ansible"


@pytest.mark.parametrize("way", ["file", "git"])
def test_it_installs_whole_and_without_the_checkouts_link(tmp_path, way):
    env = os.environ | {"ANSIBLE_HOME": str(tmp_path / "home"), "LC_ALL": "C.UTF-8"}
    shutil.copytree(SOURCE, tmp_path / "ansible", symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    if way == "file":
        run("ansible-galaxy", "collection", "build", tmp_path / "ansible", "--output-path", tmp_path, env=env)
        (source,) = tmp_path.glob("*.tar.gz")
    else:
        for words in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "test"]):
            run("git", "-C", tmp_path, *words)
        source = f"git+file://{tmp_path}#/ansible"
    run("ansible-galaxy", "collection", "install", "--offline", source, env=env)
    installed = tmp_path / "home/collections/ansible_collections/joinctl/kubernetes"
    assert json.loads((installed / "MANIFEST.json").read_text())["collection_info"]["version"] == __version__
    assert sorted(each.name for each in (installed / "playbooks").iterdir()) == [
        f"{name}.yml" for name in ("backup", "cluster", "remove", "rotate")
    ]
    listed = json.loads(run("ansible-doc", "--list", "--json", "joinctl.kubernetes", env=env).stdout)
    assert {name.rpartition(".")[2] for name in listed} == {each.stem for each in SOURCE.glob("plugins/modules/*.py")}


def test_the_manual_has_every_variable_and_no_other():
    defaults = yaml.safe_load((SOURCE / "roles/joinctl/defaults/main.yml").read_text())
    shown = set(re.findall(r"\bjoinctl_\w+", (CHECKOUT / "docs/reference/ansible.md").read_text()))
    assert shown == {name for name in defaults if name.startswith("joinctl_")} | {"joinctl_kubelet_version"}

"""What `adopt --write-patches` counts on: that kubeadm takes the files, and which flags add up when given twice."""

import re

import pytest

from joinctl.change.edit_patches import ACCUMULATING
from joinctl.config.control_plane import COMPONENTS
from lab.sandbox import Sandbox
from tests.parity.test_patch_parity import Comparison
from tests.unit.change.test_edit_patches import SERVER, edit_server, written
from tests.unit.nodes import planned

_LISTS = r"strings|stringArray|stringToString|\w*[mM]apString\w+|namedCertKey|pattern=\S+"


@pytest.fixture(scope="module", params=["1.31.4", "1.34.3"])
def box(request, tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("box"), version=request.param) as made:
        yield made


def test_kubeadm_makes_the_same_of_the_patches(box, tmp_path):
    box.write("/etc/patches/README", "")
    edits = {SERVER: edit_server, "kubeletconfiguration": lambda own: own.update(maxPods=50) or own.pop("healthzPort")}
    for target, edit in edits.items():
        assert Comparison(box).check(target, written(planned(tmp_path), target, edit)[0]) == "changed"


def test_every_flag_that_takes_a_list_is_known_to_accumulate(box):
    helps = "".join(box.run(component, "--help").stdout for component in COMPONENTS)
    found = set(re.findall(rf"^ +--([\w-]+) (?:{_LISTS})\s", helps, re.MULTILINE))
    assert ("feature-gates" in found, found - set(ACCUMULATING)) == (True, set())

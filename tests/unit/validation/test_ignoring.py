"""What `--ignore-preflight-errors` covers, and what it never does."""

import json

import pytest

from joinctl.cli.app import run
from joinctl.errors import InputError
from joinctl.validation.ignoring import Ignored

HEADER = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: "
INIT = f"{HEADER}InitConfiguration\n"


@pytest.mark.parametrize("by_name", [False, True])
@pytest.mark.parametrize(
    ("code", "text", "patch"),
    [
        ("WrongType", f"{HEADER}ResetConfiguration\ndryRun: 'yes'\n", None),
        ("InvalidDocument", f"{HEADER}ResetConfiguration\n---\ndryRun: true\n", None),
        ("DuplicateKind", f"{INIT}---\n{INIT}dryRun: true\n", None),
        ("EmptyConfig", "# nothing was rendered\n", None),
        ("PatchUnreadable", INIT + "patches: {directory: /no/such/folder}\n", None),
        ("InvalidYAML", INIT, ("etcd.yaml", "spec: [")),
        ("InvalidPatch", INIT, ("etcd+json.yaml", "spec: {}")),
        ("PatchFailed", INIT, ("etcd+json.yaml", "[{op: remove, path: /spec/none}]")),
        ("WrongType", INIT, ("kubeletconfiguration.yaml", "maxPods: many")),
    ],
)
def test_input_that_cannot_be_read_is_never_ignored(tmp_path, capsys, code, text, patch, by_name):
    (tmp_path / "config").write_text(text)
    words = ["config", "validate", "--config", str(tmp_path / "config"), "--kubernetes-version=1.34.3", "-o", "json"]
    if patch:
        (tmp_path / "patches").mkdir()
        (tmp_path / "patches" / patch[0]).write_text(patch[1])
        words += ["--patches", str(tmp_path / "patches")]
    assert run([*words, "--ignore-preflight-errors", code if by_name else "all"]) == 3
    assert json.loads(capsys.readouterr().out)["error"]["code"] == code


def test_all_covers_what_kubeadm_only_warns_of():
    assert all(code in Ignored(["All"]) for code in ("UnknownField", "UnknownKind", "PatchFileName", "Port-6443"))


@pytest.mark.parametrize(
    "code",
    [
        *("EtcdMembersRunning", "EtcdNewerMember", "EtcdMemberStarting", "EtcdPartitioned", "NodeInUse"),
        *("Downgrade", "EncryptionDiffers", "EncryptionKeyMissing", "ServiceAccountKeys", "TokensInvalidated"),
        "StoppedWorking",
    ],
)
def test_a_guard_against_a_split_brain_or_stranded_data_has_to_be_named(code):
    assert code not in Ignored(["all"])
    assert code in Ignored([code.lower()])
    assert all(each in Ignored(["all", code]) for each in (code, "Mem"))
    with pytest.raises(InputError):
        Ignored(["all", code, "Mem"])

"""Floods of values and of problems, secrets as editors save them, and locales."""

import json
import os
import subprocess
import sys

import pytest

from joinctl.cli.app import run
from joinctl.documents.limits import MAX_VALUES
from joinctl.engine.waiting import NotYet, cancelled, until
from joinctl.errors import MOST_SHOWN, DeadlineError
from joinctl.patching import PatchSet

HEAD = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: v1.34.3\n"
TOKEN = "sample.0123456789abcdef"


def test_a_folder_of_files_that_each_fit_has_a_limit_too():
    aliased = f"a: &a [{'1,' * 99}]\nb: [{'*a,' * (MAX_VALUES // 250)}]"
    patches = PatchSet.of({f"etcd{number}.yaml": aliased for number in range(100)}, "folder")
    assert [(problem.code, str(problem.source)) for problem in patches.problems] == [("InputTooLarge", "folder")]


def test_a_flood_of_problems_is_cut_short_and_hides_no_other(tmp_path, capsys):
    fields = "".join(f"field{number}: 1\n" * 2 for number in range(MOST_SHOWN + 7))
    (tmp_path / "config").write_text(f"{HEAD}{fields}clusterName: [a]\n")
    assert run(["config", "validate", f"--config={tmp_path}/config", "-ojson"]) == 3
    out, err = capsys.readouterr()
    result = json.loads(out)
    for code, problems in (("UnknownField", result["error"]["problems"]), ("DuplicateKey", result["warnings"])):
        causes = [problem["cause"] for problem in problems if problem["code"] == code]
        assert causes[MOST_SHOWN:] == ["7 more of this kind are not shown"]
        assert err.count(f"[{code}]") == MOST_SHOWN + 1
    assert "[WrongType]" in err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_user_data_takes_secrets_as_windows_saves_them(tmp_path, capsys, encoding):
    assert run(["certs", "new-cluster", str(tmp_path), "--encryption-algorithm=ECDSA-P256"]) == 0
    (tmp_path / "token").write_bytes(f"{TOKEN}\r\n".encode(encoding))
    for more in ([], [f"--token-file={tmp_path}/token"]):
        assert run(["cloud-init", f"--secrets={tmp_path}", "192.0.2.1:6443", *more]) == 0
        assert f"{TOKEN}\n" in capsys.readouterr().out


def test_paths_and_output_are_utf8_in_an_ascii_locale(tmp_path):
    (tmp_path / "Zürich").mkdir()
    (tmp_path / "Zürich/etcd.yaml").write_text("metadata: {annotations: {site: Genève}}", encoding="utf-8")
    config = f"{HEAD}---\n{HEAD.splitlines()[0]}\nkind: InitConfiguration\npatches: {{directory: {tmp_path}/Zürich}}"
    command = [sys.executable, "-m", "joinctl", "patches", "diff", "--config=-"]
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONIOENCODING": "ascii"}
    done = subprocess.run(command, input=config, env=environment, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    assert "site: Genève" in done.stdout


def test_a_wait_may_count_its_tries_and_outlast_a_cancellation():
    calls = []

    def probe():
        calls.append(1)
        raise NotYet("not so")

    cancelled.set()
    try:
        with pytest.raises(DeadlineError, match="not so; gave up after 3 tries"):
            until(probe, timeout=60, interval=0, tries=3, cancellable=False)
    finally:
        cancelled.clear()
    assert len(calls) == 3

"""Runs joinctl on a node, and puts its result into Ansible's terms."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

from ansible.module_utils.basic import AnsibleModule

Json = dict[str, Any]
INSTALL = "give joinctl_file, joinctl_url or joinctl_package, and run cluster.yml with --tags install"
_BUSY_SECONDS = 1800
_VARIABLES = {"--overwrite": "joinctl_overwrite", "--ignore-preflight-errors": "joinctl_ignore_preflight_errors"}


class Joinctl:
    """`shown` has the name on the controller for each path on this node, since that is the file to mend."""

    def __init__(self, module: AnsibleModule, shown: Mapping[str, str] | None = None) -> None:
        self.module, self.shown = module, shown or {}
        self.path: str | None = module.get_bin_path("joinctl", opt_dirs=["/usr/local/bin"])

    def fail(self, message: str, **more: object) -> NoReturn:
        self.module.fail_json(msg=message, **more)
        raise AssertionError

    def call(self, *words: str, secrets: Mapping[str, str] | None = None, stdin: str = "") -> tuple[int, str, str]:
        """Secrets go by the environment or stdin. Root's own kubeconfig may be for another cluster."""
        if not self.path:
            self.fail(f"error: joinctl is not on this machine\n  fix: {INSTALL}")
        code, out, err = self.module.run_command(
            [self.path, *words],
            data=stdin,
            environ_update={"KUBECONFIG": "", **(secrets or {})},
            expand_user_and_vars=False,
        )
        for path, name in self.shown.items():
            out = out.replace(path, json.dumps(name)[1:-1])
        return code, out, err

    def attempt(self, *words: str, secrets: Mapping[str, str] | None = None, stdin: str = "") -> Json:
        """The JSON result, also of a failure. It waits for another joinctl here, such as that of a killed play."""
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            code, out, err = self.call(*words, "--output=json", secrets=secrets, stdin=stdin)
            try:
                result: Json = json.loads(out)
            except ValueError:
                self.fail(f"joinctl {words[0]} ended with {code} and no result\n{err}")
            if not (result.get("busy") or "AlreadyRunning" in codes(result)) or time.monotonic() > deadline:
                return result
            time.sleep(1)

    def run(self, *words: str, secrets: Mapping[str, str] | None = None, stdin: str = "") -> Json:
        return self.checked(self.attempt(*words, secrets=secrets, stdin=stdin))

    def checked(self, result: Json) -> Json:
        """Passes the warnings on, and ends the task if there is an error."""
        for problem in result.get("warnings", ()):
            if problem["code"] != "PatchFolderEmpty":  # That is how a node is told to have no patches.
                self.module.warn("\n".join(_lines(problem)))
        if result.get("error"):
            self.fail(explained(result), codes=codes(result), changed=is_lasting(result))
        return result

    def info(self) -> Json:
        result = self.attempt("node", "info")
        if "InvalidFlag" in codes(result):
            self.fail(f"error: {self.path} is older than this collection\n  fix: {INSTALL}")
        return self.checked(result)

    def finish(self, *results: Json, text: str = "") -> NoReturn:
        """Ends the task. `text` goes before joinctl's own diff."""
        changed = [each for each in results if each.get("changed") or each.get("wouldChange")]
        parts = [text, *(each.get("diff") or "\n".join(each["changes"]) for each in changed)]
        diff = "".join(f"{part}\n" for part in parts if part)
        self.module.exit_json(changed=bool(diff), **({"diff": {"prepared": diff}} if diff else {}))
        raise AssertionError


def ignoring(names: list[str]) -> list[str]:
    return [f"--ignore-preflight-errors={name}" for name in names]


def codes(result: Json) -> list[str]:
    return [problem["code"] for problem in (result.get("error") or {}).get("problems", ())]


def is_lasting(result: Json) -> bool:
    return bool(result.get("changed") and not result.get("rolledBack"))


def explained(result: Json) -> str:
    """A failure, as joinctl prints it."""
    text = "\n".join(
        f"error: {line}" if not number else line
        for problem in result["error"]["problems"]
        for number, line in enumerate(_lines(problem))
    )
    hints = [f"Here, {flag} is the variable {name}." for flag, name in _VARIABLES.items() if flag in text]
    return "\n".join([text, *hints, *["The node is as it was before."] * bool(result.get("rolledBack"))])


def _lines(problem: Json) -> Iterator[str]:
    place = "".join(f"{part}:" for part in (problem["source"], problem["line"]) if part)
    yield f"{place} {problem['cause']} [{problem['code']}]".lstrip()
    yield from (f"    {line}" for line in problem["detail"])
    if problem["fix"]:
        yield f"  fix: {problem['fix']}"

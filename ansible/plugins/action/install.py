"""Puts joinctl on a machine in one task, from whichever source is given."""

from __future__ import annotations

import re
from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils.cluster import Json
from ..plugin_utils.given import located
from ..plugin_utils.refusal import Refusal

_PROGRAM = {"dest": "/usr/local/bin/joinctl", "mode": "0755", "owner": "root", "group": "root"}


class ActionModule(ActionBase):
    def run(self, tmp: Any = None, task_vars: Any = None) -> Json:
        super().run(tmp, task_vars)
        self._variables = task_vars
        try:
            return self._install(**{name: str(value or "") for name, value in self._task.args.items()})
        except Refusal as refusal:
            return {"failed": True, "msg": str(refusal)}
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)

    def _install(self, file: str = "", url: str = "", checksum: str = "", package: str = "") -> Json:
        if len([*filter(None, (file, url, package))]) > 1:
            raise Refusal.of("more than one of joinctl_file, joinctl_url and joinctl_package is set", "keep one")
        if any(each.endswith((".deb", ".rpm")) for each in (file, url)):
            raise Refusal.of(f"{file or url} is a package", "give it as joinctl_package, on the controller")
        if file:
            return self._copy({**_PROGRAM, "src": str(located(file, "joinctl_file"))})
        if url:
            if not (digest := re.fullmatch(r"(?:sha256:)?([0-9a-f]{64})", checksum.strip().lower())):
                raise Refusal.of("joinctl_url needs joinctl_checksum", "give the file's SHA-256, in 64 digits")
            return self._module("ansible.builtin.get_url", {**_PROGRAM, "url": url, "checksum": f"sha256:{digest[1]}"})
        return self._package(package) if package else {"changed": False}

    def _package(self, name: str) -> Json:
        if self._module("ansible.builtin.stat", {"path": _PROGRAM["dest"]}).get("stat", {}).get("exists"):
            raise Refusal.of(f"{_PROGRAM['dest']} would hide the package's program", "delete it")
        if name.endswith((".deb", ".rpm")):
            source, name = located(name, "joinctl_package"), f"/var/cache/joinctl{name[-4:]}"
            copied = self._copy({"src": str(source), "dest": name, "mode": "0644"})
            if copied.get("failed") or (copied["changed"] and self._task.check_mode):
                return copied
        return self._module("joinctl.kubernetes.package", {"names": [name]})

    def _module(self, name: str, arguments: Json) -> Json:
        return dict(self._execute_module(name, arguments, task_vars=self._variables))

    def _copy(self, arguments: Json) -> Json:
        task = self._task.copy()
        task.args, task.diff = arguments, False
        context = {"play_context": self._play_context, "loader": self._loader, "templar": self._templar}
        action = self._shared_loader_obj.action_loader.get(
            "ansible.builtin.copy", task=task, connection=self._connection, **context
        )
        return dict(action.run(task_vars=self._variables))

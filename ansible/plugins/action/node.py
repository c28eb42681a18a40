"""Reads a host's configuration and patches on the controller, and hands them to the module of the same name."""

from __future__ import annotations

import base64
import re
import shlex
from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils import given
from ..plugin_utils.cluster import Json
from ..plugin_utils.refusal import Refusal

_INVENTORY = "patches/inventory/node.json"  # After the folders, which have numbers.


class ActionModule(ActionBase):
    def run(self, tmp: Any = None, task_vars: Any = None) -> Json:
        super().run(tmp, task_vars)
        args, told = dict(self._task.args), Json()
        try:
            control_planes = _control_planes(task_vars)
            if args.get("wanted"):
                args["wanted"], args["files"], told = self._given(args["wanted"], task_vars, control_planes)
        except Refusal as refusal:
            return {"failed": True, "msg": str(refusal)}
        finally:
            self._loader.cleanup_all_tmp_files()
        try:
            result: Json = self._execute_module("joinctl.kubernetes.node", args, task_vars=task_vars)
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        return result | ({"node": result["node"] | told} if "node" in result else {})

    def _read(self, path: Path) -> bytes:
        return Path(self._loader.get_real_file(str(path))).read_bytes()

    def _given(self, wanted: Json, task_vars: Any, control_planes: list[str]) -> tuple[Json, dict[str, str], Json]:
        """The module's `wanted` and `files`, and what the plan has to know of the configuration."""
        config = given.Config(given.located(wanted["config"], "joinctl_config"), self._read)
        is_control_plane = task_vars["inventory_hostname"] in control_planes
        ahead = not {*control_planes}.isdisjoint(task_vars["ansible_play_hosts"])
        files = config.files(control_plane=is_control_plane, shared=ahead)
        sources = dict.fromkeys(files, str(config.path)) | {_INVENTORY: "joinctl_labels or joinctl_taints"}
        files[_INVENTORY] = given.node_patch(wanted["labels"], wanted["taints"])
        folders = [given.located(each, "joinctl_patches") for each in _listed(wanted["patches"])]
        for place, name, contents in given.patches(folders, self._read):
            files |= {place + path: content for path, content in contents.items()}
            sources[place[:-1]] = name[:-1]
        flags = shlex.split(wanted["flags"]) if isinstance(wanted["flags"], str) else map(str, _listed(wanted["flags"]))
        for_node = {
            **{name: wanted[name] for name in ("overwrite", "encrypt")},
            "flags": [flag for flag in flags if is_control_plane or not re.match(r"--apiserver-[\w-]+=", flag)],
            "ignored": [*map(str, _listed(wanted["ignored"]))],
            "control_plane": is_control_plane,
            "ahead": ahead,
            "version": config.version,
            "has_tokens": config.has_tokens,
            "sources": sources,
        }
        encoded = {name: base64.b64encode(content).decode() for name, content in files.items()}
        return for_node, encoded, {"wanted": config.version, "config": str(config.path), "settings": config.digest}


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list) else [value] if value else []


def _control_planes(task_vars: Any) -> list[str]:
    groups, host = task_vars["groups"], task_vars["inventory_hostname"]
    if not groups.get("control_planes"):
        raise Refusal.of("the inventory has no host in the group control_planes", "list the control planes there")
    if {"control_planes", "workers"} <= {*task_vars["group_names"]}:
        fix = "keep it in control_planes; for it to take workloads, give its configuration `taints: []`"
        raise Refusal.of(f"{host} is in both control_planes and workers", fix)
    return list(groups["control_planes"])

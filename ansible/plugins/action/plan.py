"""Gathers what the hosts have said and, if it is needed, the cluster's status, and gives the next steps."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils import goals
from ..plugin_utils.cluster import Cluster, Json
from ..plugin_utils.refusal import Refusal


class NoStatus(Exception):
    """It holds the module's result, which may also say that the host is unreachable."""


class ActionModule(ActionBase):
    def run(self, tmp: Any = None, task_vars: Any = None) -> Json:
        super().run(tmp, task_vars)
        looks = {host: task_vars["hostvars"][host].get("joinctl_look", {}) for host in task_vars["ansible_play_hosts"]}
        hosts = {host: dict(look["node"]) for host, look in looks.items() if "node" in look}
        lead, first = self._task.args["lead"], next(iter(hosts.values()), {})

        def read_status() -> Json:
            result = self._execute_module("joinctl.kubernetes.status", {"own": hosts.get(lead)}, task_vars=task_vars)
            if result.get("failed"):
                raise NoStatus(result | {"msg": f"{lead} cannot show the cluster:\n{result['msg']}"})
            return dict(result["status"])

        cluster = Cluster(
            hosts=hosts,
            control_planes=list(task_vars["groups"]["control_planes"]),
            lead=lead,
            read_status=read_status,
            goal={**self._task.args["goal"], "version": first.get("wanted"), "config": first.get("config")},
        )
        try:
            steps, rounds = goals.plan(cluster, self._task.args["rounds"], check=self._task.check_mode)
        except Refusal as refusal:
            return {"failed": True, "msg": str(refusal)}
        except NoStatus as failure:
            return dict(failure.args[0])
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        for step in () if steps else vars(cluster).get("status", {}).get("next", ()):
            self._display.warning(f"{step['what']} [{step['code']}]\n  fix: {step['fix']}")
        return {"changed": False, "steps": steps, "rounds": rounds}

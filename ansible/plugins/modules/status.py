"""`joinctl status`: the plan's view of the cluster, and the gate between nodes."""

from __future__ import annotations

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.program import Joinctl

DOCUMENTATION = """
module: status
short_description: Read the cluster's status on a control plane, or wait until all is well
description: It changes nothing.
author: The joinctl project
options:
  wait:
    description: Fail unless all is well within this time, such as C(10m).
  own:
    description: What C(joinctl node info) says there, if that is known already.
    type: dict
"""


def main() -> None:
    module = AnsibleModule(argument_spec={"wait": {}, "own": {"type": "dict"}}, supports_check_mode=True)
    joinctl = Joinctl(module)
    if module.params["wait"]:
        joinctl.run("status", f"--wait={module.params['wait']}")
        module.exit_json()
    own = module.params["own"] or joinctl.info()
    releases = joinctl.run("version")["kubernetes"]["releases"]
    module.exit_json(status={**joinctl.run("status"), "releases": releases, "own": own})


if __name__ == "__main__":
    main()

"""One joinctl command that needs no file from the controller."""

from __future__ import annotations

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.program import Joinctl, ignoring

DOCUMENTATION = """
module: command
short_description: Run a joinctl command, and report what it changed
description: The command has to take C(-o json), and for check mode C(--dry-run).
author: The joinctl project
options:
  words:
    description: What follows C(joinctl).
    type: list
    elements: str
    required: true
  ignored:
    description: Checks whose errors only warn.
    type: list
    elements: str
"""


def main() -> None:
    words = {"type": "list", "elements": "str"}
    module = AnsibleModule(
        argument_spec={"words": {**words, "required": True}, "ignored": {**words, "default": []}},
        supports_check_mode=True,
    )
    joinctl, given = Joinctl(module), module.params
    joinctl.finish(joinctl.run(*given["words"], *ignoring(given["ignored"]), *["--dry-run"] * module.check_mode))


if __name__ == "__main__":
    main()

"""`joinctl etcd snapshot --with-pki`, for the controller to fetch."""

from __future__ import annotations

import os
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.program import Joinctl

DOCUMENTATION = """
module: archive
short_description: Save an archive with etcd's data and the cluster's keys
description: The archive gets the folder's owner.
author: The joinctl project
options:
  folder:
    description: Where it goes. Its name has the host and the time.
    required: true
"""


def main() -> None:
    module = AnsibleModule(argument_spec={"folder": {"required": True}})
    folder = Path(module.params["folder"])
    file = Joinctl(module).run("etcd", "snapshot", f"{folder}/", "--with-pki")["file"]
    os.chown(file, folder.stat().st_uid, -1, follow_symlinks=False)
    module.exit_json(changed=True, file=file)


if __name__ == "__main__":
    main()

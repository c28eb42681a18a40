"""What cloud-init has already learnt about this machine. No metadata service is ever called."""

import json
from contextlib import suppress
from pathlib import Path

from joinctl.engine import files
from joinctl.engine.wants import Json
from joinctl.errors import InputError, Problem, Source

# Not its `-sensitive` twin: what fills a template ends up on a Node, where many can read it.
INSTANCE_DATA = Path("/run/cloud-init/instance-data.json")
FIRMWARE = Path("/sys/class/dmi/id")


def read_instance_data(path: Path = INSTANCE_DATA, firmware: Path = FIRMWARE) -> Json:
    """cloud-init's data, and under `dmi` the machine's maker, which tells apart clouds that use a config drive."""
    content = files.read(path)
    if content is None:
        cause = "templates and `--provider-id auto` need cloud-init's instance data, and this file does not exist"
        raise _unusable(path, cause, "run after cloud-init has found its data source, or give the values themselves")
    try:
        data = json.loads(content)
    except (ValueError, RecursionError):
        data = None
    if not isinstance(data, dict):
        raise _unusable(path, "cloud-init's instance data is not a JSON object", "see `cloud-init status --long`")
    dmi = {}
    for name in ("sys_vendor", "product_name"):
        with suppress(OSError):  # Many machines have no such tables.
            dmi[name] = (firmware / name).read_text(errors="replace").strip()
    return {**data, "dmi": dmi}


def _unusable(path: Path, cause: str, fix: str) -> InputError:
    return InputError(Problem(code="InstanceDataMissing", cause=cause, fix=fix, source=Source(str(path))))

"""After a restore, makes the cluster's objects agree with the keys on this machine, which may be from another day."""

from functools import partial

from joinctl.change.rotation import copies, progress
from joinctl.change.rotation.copies import Copy
from joinctl.cluster import rotation_record
from joinctl.cluster.api import Api
from joinctl.components.probes import local_api
from joinctl.config.model import Timeouts
from joinctl.engine import events
from joinctl.engine.changes import Changes
from joinctl.engine.waiting import NotYet
from joinctl.errors import TrustError
from joinctl.inputs.installed import read_installed
from joinctl.machine import Machine
from joinctl.objects.rotation import AUTHORITIES, SERVICE_ACCOUNT, Rotation
from joinctl.pki import authorities, keys
from joinctl.pki.certificates import CATALOG

_FILES = {SERVICE_ACCOUNT: "sa.pub"} | {name: f"{CATALOG[name].stem}.crt" for name in AUTHORITIES}


def reconcile(machine: Machine, changes: Changes, timeouts: Timeouts) -> None:
    """The record becomes the stage that this machine has, so an old snapshot brings no dropped key back. An encryption
    key's rotation just ends: the file has both keys, and the next rotation takes it over."""
    pki, read = read_installed(machine).certificates_dir, machine.disk.read
    found = copies.among(machine.disk.entries(pki / copies.FOLDER), read)
    api, was = machine.clock.until(partial(_restored, machine), timeout=timeouts.kubernetes_api_call, interval=0.25)
    trusted = {subject: (read(pki / name) or b"").decode(errors="replace") for subject, name in _FILES.items()}

    def is_under_way(copy: Copy) -> bool:
        own, text = copy.rotation, trusted.get(copy.rotation.subject, "")
        is_told = was is not None and was.id == own.id and progress.is_last(own)
        return own.staying in text and (is_told or (own.going in text and not own.is_renewal))

    wanted = next((copy.rotation for copy in found[:1] if is_under_way(copy)), None)
    if wanted != was:
        changes.act("store the stage that this machine's keys are at", lambda: rotation_record.store(api, was, wanted))
    if told := wanted or was:
        title = progress.title(told)
        events.note(
            f"{title} goes on: see `joinctl status`"
            if wanted
            else f"the snapshot was taken during {title}, which is over"
        )
    if found:
        present = keys.certificates_in("".join(trusted.values()).encode())
        retired, own = copies.pins(found) - set(map(keys.pin, present)), keys.certificates_in(trusted["ca"].encode())
        rotation_record.distrust(api, changes, retired)
        rotation_record.edit_cluster_info(api, changes, lambda held: authorities.bundle(held, own, retired))


def _restored(machine: Machine) -> tuple[Api, Rotation | None]:
    """Only this machine's API server has the restored data. One that has just started knows no role yet."""
    api = local_api(machine, "admin")
    try:
        return api, Rotation.of(api.once("GET", rotation_record.RECORD))
    except TrustError as error:
        cause, fix = f"the data is restored, but admin.conf cannot check it: {error}", "run the same command again"
        raise NotYet(cause, code=error.code, fix=f"{error.problems[0].fix}; then {fix}") from None

"""The supplement: flags and settings for a kubelet that would miss them in config.yaml and kubeadm-flags.env.

kubespray's kubelet reads neither file. A last drop-in adds one variable to the unit's command line. Its value lies in
the kubelet's folder, so the drop-in does nothing once any tool's reset has emptied that.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from joinctl import documents
from joinctl.config.layout import Layout
from joinctl.config.model import Taint
from joinctl.engine.wants import Absent, File, Json, Reader, Want, parsed
from joinctl.kubelet import flags, identity
from joinctl.kubelet.configuration import TYPE
from joinctl.kubelet.flags import Flag
from joinctl.kubelet.identity import Claim
from joinctl.kubelet.overrides import Asked
from joinctl.kubelet.unit import KubeletUnit

_DROP_IN = """\
# Written by joinctl, to give the kubelet this node's own taints, labels and settings. `joinctl reset` removes it.
# It repeats the unit's ExecStart: after you change that, run `joinctl apply`.
[Service]
EnvironmentFile=-{flags}
ExecStart=
ExecStart={start} ${variable}
"""


@dataclass(frozen=True, kw_only=True)
class Supplement:
    start: str = ""
    flags: tuple[Flag, ...] = ()
    config: Json = field(default_factory=dict)  # Laid over the kubelet's own file, through --config-dir.

    def files(self, layout: Layout) -> list[Want]:
        """In an order that leaves the kubelet able to start after each."""
        if not (self.flags or self.config):
            return [Absent(path=path) for path in layout.supplement]
        drop_in = _DROP_IN.format(flags=layout.supplement_flags, start=self.start, variable=flags.SUPPLEMENT).encode()
        env_file = flags.env_file(self.command(layout), flags.SUPPLEMENT)
        wants: list[Want] = [
            File(path=layout.supplement_flags, content=env_file, parent_mode=0o700, meaning=flags.in_env_file),
            File(path=layout.supplement_drop_in, content=drop_in),
        ]
        if not self.config:
            return [*wants, Absent(path=layout.supplement_config)]
        content = documents.dump(TYPE | self.config).encode()
        return [File(path=layout.supplement_config, content=content, parent_mode=0o700, meaning=parsed), *wants]

    def command(self, layout: Layout) -> list[Flag]:
        return [*self.flags, *([Flag("config-dir", str(layout.supplement_config.parent))] if self.config else [])]

    def differing(self, layout: Layout, read: Reader) -> list[Path]:
        """The files with whose new content a running kubelet would behave differently."""
        held = flags.in_env_file(read(layout.supplement_flags) or b"")
        same = {
            layout.supplement_flags: _active(held) == _active(self.command(layout)),
            layout.supplement_config: (parsed(read(layout.supplement_config) or b"") or TYPE) == TYPE | self.config,
        }
        return [path for path in same if not same[path]]


def of(unit: KubeletUnit, asked: Asked, written: Sequence[Flag]) -> Supplement:
    """The node's own settings that the kubelet would not read. The cluster's stay a matter of the kubelet's own file.

    `written` are the flags of kubeadm-flags.env. A kubelet takes one --config-dir, so the operator's leaves no room.
    """
    if not unit.start:
        return Supplement()
    theirs, names = unit.flags, {flag.name for flag in asked.flags} | {"node-labels"}
    names |= set() if flags.last(theirs, "hostname-override") else {"hostname-override"}
    unread = [flag for flag in written if flag.name in names] if unit.flags_at is None else []
    lacking = {flag.name for flag in unread if flag.value != flags.last(theirs, flag.name)}
    has_room = unit.config and not flags.last(unit.command(written), "config-dir")
    return Supplement(
        start=unit.start,
        flags=tuple(flag for flag in unread if flag.name in lacking),
        config=asked.config if has_room else {},
    )


def identity_flags(taints: Sequence[Taint], provider_id: str, config: Json, command: Sequence[Flag]) -> list[Flag]:
    """What a kubelet with this `config` and `command` needs to register with all of that by itself."""
    has = identity.taints_in(config.get("registerWithTaints"))
    for flag in command:
        has = Claim.of_flag(flag.name, flag.value, None).taints or has
    lacking = [Flag("register-with-taints", ",".join(map(str, taints)))] if set(taints) - set(has) else []
    if provider_id and provider_id != (flags.last(command, "provider-id") or config.get("providerID")):
        lacking.append(Flag("provider-id", provider_id))
    return lacking


def _active(command: Sequence[Flag]) -> list[str]:
    return sorted(flag.word for flag in command if flag.name not in identity.FLAGS)

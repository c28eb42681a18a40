"""What the kubelet's systemd unit gives it, besides the files that joinctl writes."""

from collections.abc import Iterable
from dataclasses import dataclass

from joinctl.engine.wants import Json
from joinctl.errors import Problem, Source
from joinctl.kubelet import flags
from joinctl.kubelet.flags import Flag, Word

Layer = tuple[Json, Source]  # A KubeletConfiguration and its file.


@dataclass(frozen=True, kw_only=True)
class KubeletUnit:
    words: tuple[Word, ...] = ()  # The kubelet's arguments, apart from those that joinctl writes.
    flags_at: int | None = 0  # Where in `words` those of kubeadm-flags.env come. None if the unit leaves them out.
    start: str = ""  # ExecStart as it is written. Empty if no flag can be added to it, as with a wrapper.
    drop_in: bytes | None = None  # What the unit needs, where it has nothing like kubeadm's drop-in.
    config: Layer | None = None  # What the kubelet reads in place of config.yaml.
    config_drop_ins: tuple[Layer, ...] = ()  # The files of its --config-dir.
    problems: tuple[Problem, ...] = ()

    @property
    def flags(self) -> list[Flag]:
        return flags.parse(self.words)

    def command(self, own: Iterable[Flag]) -> list[Flag]:
        """The kubelet's flags, with joinctl's `own` in their place. Without one, they come last, by the supplement."""
        at = len(self.words) if self.flags_at is None else self.flags_at
        return [*flags.parse(self.words[:at]), *own, *flags.parse(self.words[at:])]

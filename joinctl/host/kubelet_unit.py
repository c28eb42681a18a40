"""The kubelet's systemd unit: what it passes on, and the drop-in that it needs without kubeadm's package."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from joinctl import documents
from joinctl.config.layout import Layout
from joinctl.engine.changes import Changes
from joinctl.engine.wants import Json, Reader
from joinctl.errors import JoinctlError, Problem, Source
from joinctl.host.systemd import Systemd
from joinctl.kubelet import flags
from joinctl.kubelet.configuration import merged
from joinctl.kubelet.flags import Flag, Word
from joinctl.kubelet.settings import Settings
from joinctl.kubelet.unit import KubeletUnit, Layer
from joinctl.units import words

_MARK = "--written-by-joinctl"  # Stands for the env file's flags, to see whether they reach the kubelet.
_VARIABLES = ("KUBELET_KUBECONFIG_ARGS", "KUBELET_CONFIG_ARGS", "KUBELET_KUBEADM_ARGS", "KUBELET_EXTRA_ARGS")
_DROP_IN = """\
# Written by joinctl, since this unit has no drop-in of kubeadm's. `joinctl reset` removes it.
[Service]
Environment="KUBELET_KUBECONFIG_ARGS=--bootstrap-kubeconfig={bootstrap} --kubeconfig={kubeconfig}"
Environment="KUBELET_CONFIG_ARGS=--config={config}"
EnvironmentFile=-{flags}
EnvironmentFile=-/etc/default/kubelet
EnvironmentFile=-/etc/sysconfig/kubelet
ExecStart=
ExecStart={command}
"""


class KubeletUnitFiles:
    """The kubelet's unit, with the env files and the configuration files that it names."""

    def __init__(self, layout: Layout | None = None, systemd: Systemd | None = None) -> None:
        self.layout, self.systemd = layout or Layout(), systemd or Systemd()
        self.disk = self.systemd.disk

    def read(self, extra: Sequence[Flag] = (), read: Reader | None = None) -> KubeletUnit:
        """With the configuration files that the kubelet will read once it is also given the `extra` flags."""
        read = read or self.disk.read
        unit = self._read_command(read)
        command = unit.command(extra)
        drop_ins = tuple(self._drop_ins(flags.last(command, "config-dir"), read))
        named = next((flag for flag in reversed(command) if flag.name == "config"), None)
        if named is None or not named.value:  # A wrapper is taken to name config.yaml.
            alone = (Json(), Source("kubelet.service, which gives no --config")) if unit.start else None
            return replace(unit, config=alone, config_drop_ins=drop_ins)
        path = Path("/", named.value)
        is_ours = self.disk.resolve(path) == self.disk.resolve(self.layout.kubelet_config)
        config = None if is_ours else _config_in(path, read)
        if not is_ours and config is None:
            cause = f"the kubelet's --config, {path}, is missing or holds no configuration, so it cannot start"
            fix = f"write that file, or name {self.layout.kubelet_config}"
            missing = Problem(code="Service-Kubelet", cause=cause, fix=fix, source=named.source, warning=True)
            unit = replace(unit, problems=(*unit.problems, missing))
        return replace(unit, config=None if config is None else (config, Source(str(path))), config_drop_ins=drop_ins)

    def _read_command(self, on_disk: Reader) -> KubeletUnit:
        """Any unit that gives the kubelet the env file or a kubeconfig is left as it is, and so is a wrapper."""
        pretended = {self.layout.kubelet_flags: f"{flags.KUBEADM}={_MARK}".encode()}
        pretended |= dict.fromkeys((self.layout.unit_drop_in, self.layout.supplement_drop_in), b"")

        def read(path: Path) -> bytes | None:
            return pretended[path] if path in pretended else on_disk(path)

        if not (command := self.systemd.command_line("kubelet", read)):
            return KubeletUnit()
        if (arguments := _arguments(command)) is None:
            cause = (
                f"the kubelet is started through {command[0][0]}, so of its flags only KUBELET_EXTRA_ARGS can be read"
            )
            fix = "give joinctl any taint, label or provider ID that the wrapper adds, or the Node will lack it"
            extra, source = self.systemd.environment("kubelet", read).get("KUBELET_EXTRA_ARGS", ("", None))
            wrapped = Problem(code="KubeletWrapped", cause=cause, fix=fix, source=command[0][1], warning=True)
            return KubeletUnit(words=tuple((word, source) for word in words.split(extra)), problems=(wrapped,))
        drop_in, problems, start = None, [], self.systemd.exec_start("kubelet", read)
        if _is_standalone(arguments):
            pretended[self.layout.unit_drop_in] = drop_in = drop_in_for(self.layout, start)
            arguments = _arguments(self.systemd.command_line("kubelet", read, self.layout.unit_drop_in) or []) or []
            start = _with_variables(start)
        if _is_standalone(arguments):
            cause = (
                "this ExecStart starts the kubelet without its kubeconfig, and overrides any drop-in that would add it"
            )
            fix = f"add ${' $'.join(_VARIABLES)} to it"
            problems = [Problem(code="Service-Kubelet", cause=cause, fix=fix, source=command[0][1])]
        return KubeletUnit(
            words=tuple(word for word in arguments if word[0] != _MARK),
            flags_at=next((index for index, (word, _) in enumerate(arguments) if word == _MARK), None),
            start=start,
            drop_in=drop_in,
            problems=tuple(problems),
        )

    def environment(self) -> dict[str, tuple[str, Source]]:
        """The kubelet's variables, with those that the drop-in will bring."""
        planned = {self.layout.unit_drop_in: self.read().drop_in}
        return self.systemd.environment("kubelet", lambda path: planned.get(path) or self.disk.read(path), *planned)

    def effective_flags(self) -> list[flags.Flag]:
        """As the files are now."""
        with suppress(JoinctlError):
            return flags.parse((self.systemd.command_line("kubelet", self.disk.read) or [])[1:])
        return []

    def settings(self) -> Settings:
        """As the files are now."""
        command = self.effective_flags()
        config = _config_in(Path("/", flags.last(command, "config") or self.layout.kubelet_config), self.disk.read)
        drop_ins = self._drop_ins(flags.last(command, "config-dir"), self.disk.read)
        return Settings(merged(config or {}, *(values for values, _ in drop_ins)), command)

    def _drop_ins(self, folder: str, read: Reader) -> list[Layer]:
        """The files of a --config-dir, in the kubelet's order."""
        paths = filter(self.disk.is_file, self.disk.glob(Path("/", folder), "**/*.conf")) if folder else []
        loaded = [(documents.load(read(path) or b"", str(path)), Source(str(path))) for path in paths]
        return [(config, source) for config, source in loaded if isinstance(config, dict)]

    def takes_host_name(self) -> bool:
        command = self.effective_flags()
        return bool(flags.last(command, "kubeconfig")) and not flags.last(command, "hostname-override")

    def runs_standalone(self) -> bool:
        """As the kubelet's package starts it. It holds its port, and has nothing to do with any cluster."""
        process = self.systemd.show("kubelet", "MainPID")["MainPID"]
        command = self.disk.read(Path("/proc", process or "0", "cmdline")) or b""
        return bool(command) and b"--kubeconfig" not in command

    def reload(self, changes: Changes) -> None:
        """If systemd has yet to see that a drop-in or the timer came or went, which NeedDaemonReload may miss."""
        unit = self.systemd.show("kubelet", "LoadState", "DropInPaths", "Wants")
        ours = (self.layout.unit_drop_in, self.layout.supplement_drop_in)
        stale = any((changes.read(path) is not None) != (str(path) in unit["DropInPaths"].split()) for path in ours)
        timer = self.layout.approver[1]
        stale |= (changes.read(timer) is not None) != (timer.name in unit["Wants"].split())
        if unit["LoadState"] == "loaded" and stale:
            changes.act(
                "have systemd read the kubelet's unit again", lambda: self.systemd.run("systemctl", "daemon-reload")
            )


def _config_in(path: Path, read: Reader) -> Json | None:
    """The kubelet reads the first document alone."""
    with suppress(JoinctlError, IndexError):
        value = documents.parse(read(path) or b"", str(path))[0].value
        return value if isinstance(value, dict) else None
    return None


def _arguments(command: list[tuple[str, Source]]) -> list[Word] | None:
    """None if the program is not the kubelet, which may follow `env` or `nice`."""
    for position, (word, _) in enumerate(command):
        if word.rpartition("/")[2] == "kubelet" and not word.startswith("-"):
            return list(command[position + 1 :])
    return None


def _is_standalone(arguments: list[Word]) -> bool:
    return not any(flag.name in (_MARK[2:], "kubeconfig") for flag in flags.parse(arguments))


def drop_in_for(layout: Layout, start: str) -> bytes:
    return _DROP_IN.format(
        bootstrap=layout.kubeconfig("bootstrap-kubelet"),
        kubeconfig=layout.kubeconfig("kubelet"),
        config=layout.kubelet_config,
        flags=layout.kubelet_flags,
        command=_with_variables(start),
    ).encode()


def _with_variables(start: str) -> str:
    return " ".join([start, *(f"${name}" for name in _VARIABLES if name not in start)])

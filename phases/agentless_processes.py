"""`start-processes`, and the phases after it that differ without an agent."""

import hashlib
import shlex
from dataclasses import replace
from pathlib import Path

from joinctl import join_commands, logs
from joinctl.agentless import processes, settings, units
from joinctl.agentless.processes import Process
from joinctl.cluster.discovery import pins_of
from joinctl.errors import DeadlineError, JoinctlError
from joinctl.machine import COMPONENTS
from joinctl.phases import show_join_command
from joinctl.phases.agentless_run import AgentlessRun
from joinctl.phases.wait_control_plane import health_of
from joinctl.runner import AlreadyDone
from joinctl.waiting import NotYet, until
from joinctl.wants import Directory, Json

_CRASHES = 2  # One may be a race with a neighbour that is still starting.


def start(run: AgentlessRun) -> None:
    """Processes that already run as wanted are left alone."""
    pods = _pods(run)
    wanted = [processes.process_of(name, pod, run.programs[name].path) for name, pod in pods.items()]
    digest = hashlib.sha256(repr((wanted, run.programs, run.cp.local_url)).encode()).hexdigest()
    if run.services.is_running() and digest == run.before.started:
        return
    folders = [folder for name, pod in pods.items() for folder in processes.folders_of(name, pod)]
    run.changes.apply(*(Directory(path=folder, mode=0o700) for folder in folders))
    if run.was_up:
        run.changes.act("stop the running processes", lambda: _stop(run))
    how = "as systemd units" if run.services is run.units else "under a supervisor"
    lines = "\n".join(shlex.join(process.argv) for process in wanted)
    run.changes.act(f"start {', '.join(pods)} {how}", lambda: _start(run, wanted, digest), detail=lines)


def _start(run: AgentlessRun, wanted: list[Process], digest: str) -> None:
    for etcd in (process for process in wanted if process.name == "etcd"):
        data = [Path(etcd.flag("data-dir"), "member"), *map(Path, filter(None, [etcd.flag("wal-dir")]))]
        run.ledger.claim((Path(etcd.directory, path) for path in data), tree=True)
    run.ledger.update(version=str(run.cluster.version))
    run.on_failure(lambda: _stop(run))
    if run.services is run.units:
        run.units.start(wanted)
    else:
        if run.units.installed():  # Or the next boot would start a second set.
            run.units.remove()
        run.ledger.claim(run.supervised.paths())
        run.supervised.start(wanted, attached=run.foreground)
    run.ledger.update(started=digest)


def _stop(run: AgentlessRun) -> None:
    run.supervised.stop()
    run.units.stop()


def wait(run: AgentlessRun) -> None:
    """A cluster that init once finished keeps its objects as they are: an admin may have edited or removed any."""
    pods = _pods(run)
    run.changes.then(lambda: _wait_healthy(run, pods))
    run.result["controlPlane"] = {
        "kubeconfig": str(run.home.kubeconfig("admin")),
        "runBy": run.services.kind,
        "versions": {name: str(program.version) for name, program in run.programs.items()},
    }
    if run.whole and run.before.finished == run.milestone and not run.upload_certs:
        run.result |= {"endpoint": run.cp.shared_url, "caCertHashes": pins_of(run.ca)}
        raise AlreadyDone(_summary(run, "is up again, with its data" if run.changes.count else "is already up"))


def _wait_healthy(run: AgentlessRun, pods: dict[str, Json]) -> None:
    """The API server's /readyz answers for etcd too."""
    services, names = run.services, list(pods)
    probes = {name: health_of(run, name, pod) for name, pod in pods.items() if name in COMPONENTS}
    earlier = services.exits(names)

    def probe() -> None:
        for name, exits in services.exits(names).items():
            if exits - earlier[name] >= _CRASHES:
                problem = logs.crash(name, f"{name} keeps exiting", logs.telling(services.log(name)))
                fix = f"correct what the log names, usually in extraArgs or a patch; see {services.where_logs(name)}"
                raise JoinctlError(problem if problem.code == "DiskFull" else replace(problem, fix=fix))
        if pending := [name for name, is_healthy in probes.items() if not is_healthy()]:
            fix = f"see {services.where_logs(pending[0])}"
            raise NotYet(f"not healthy yet: {', '.join(pending)}", code="ComponentUnhealthy", fix=fix)

    try:
        until(probe, timeout=run.timeouts.control_plane_component_health_check, interval=0.2)
    except DeadlineError as error:
        ill = next((name for name, is_healthy in probes.items() if not is_healthy()), names[0])
        raise DeadlineError(replace(error.problems[0], detail=logs.telling(services.log(ill)))) from None


def show(run: AgentlessRun) -> None:
    """Further control planes could not reach an etcd that is on loopback."""
    show_join_command.show(run)
    commands = run.secret_result["joinCommands"]
    if run.cluster.etcd.stacked:
        commands.pop("controlPlane", None)
    run.text_result = _summary(run, "is up", *commands.values())


def _summary(run: AgentlessRun, state: str, *commands: str) -> str:
    home, admin = run.home, shlex.quote(str(run.home.kubeconfig("admin")))
    parts = [f"The control plane {state}, at {run.cp.shared_url}. To use it:\n\n  export KUBECONFIG={admin}"]
    if settings.is_loopback(run.cp.address) and not run.cluster.control_plane_endpoint:
        parts.append("It listens on loopback only. For workers to join, add --apiserver-advertise-address.")
    else:
        parts += ["Join nodes with:\n\n  " + "\n  ".join(commands)] if commands else []
        parts.append(join_commands.ASK_AGAIN + (f" --kubeconfig {admin}" if home.data_dir else ""))
    as_units = run.services is run.units
    rows = {
        "Logs": f"journalctl -u '{home.unit_prefix}-*'" if as_units else str(home.logs),
        "Stop": f"systemctl stop {units.target(home)}" if as_units else home.command("reset phase stop-processes"),
        "Remove": home.command("reset"),
    }
    return "\n\n".join([*parts, "\n".join(f"{label + ':':8}{text}" for label, text in rows.items())])


def _pods(run: AgentlessRun) -> dict[str, Json]:
    """The manifests as they are on disk. A component whose phase was skipped has none, and is not run."""
    run.need(run.home.manifest(settings.API), "control-plane all")
    return {name: pod for name in run.names if (pod := run.manifest(name))}

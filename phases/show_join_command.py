"""`show-join-command`: what to run next."""

from joinctl import join_commands
from joinctl.cluster.discovery import pins_of
from joinctl.phases.init_run import InitRun

_WITHHELD = "WITHHELD"


def show(run: InitRun) -> None:
    """A token that this run made up but did not store is of no use, so none is shown for it."""
    stored = run.whole and "bootstrap-token" not in run.skipped
    known = stored or any(token.token for token in run.configuration.init.bootstrap_tokens[:1])
    token = run.tokens[0].token if known and run.print_token else _WITHHELD
    commands = {"worker": join_commands.worker(run.cp.shared_url, token, run.ca)}
    lines = [
        f"The control plane is up. To use it:\n\n  export KUBECONFIG={run.layout.kubeconfig('admin')}",
        f"Install a pod network add-on. Then join workers with:\n\n  {commands['worker']}",
    ]
    if run.cluster.control_plane_endpoint:
        uploaded = run.upload_certs and "upload-certs" not in run.skipped
        key = (run.certificate_key if run.print_certificate_key else _WITHHELD) if uploaded else ""
        commands["controlPlane"] = join_commands.control_plane(run.cp.shared_url, token, run.ca, key)
        when = "in the next two hours" if uploaded else "once they have the CAs and the service account key"
        lines.append(f"Join control planes, {when}, with:\n\n  {commands['controlPlane']}")
    run.result |= {"endpoint": run.cp.shared_url, "caCertHashes": pins_of(run.ca)}
    run.secret_result["joinCommands"] = commands
    run.text_result = "\n\n".join([*lines, join_commands.ASK_AGAIN])

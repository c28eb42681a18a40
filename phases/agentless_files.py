"""Certificates and kubeconfigs that follow the control plane when it comes back at another address.

A node keeps its address, but a container has a new one each time. Only what init made is ever replaced.
"""

from collections.abc import Callable
from contextlib import suppress

from joinctl import documents, kubeconfig
from joinctl.phases.agentless_run import AgentlessRun
from joinctl.pki import certificates, checks, keys, kubeconfigs
from joinctl.wants import File


def certificate(name: str) -> Callable[[AgentlessRun], None]:
    def ensure(run: AgentlessRun) -> None:
        spec, read = certificates.CATALOG[name], run.changes.read
        path, stale = spec.paths(run.cp)[0], False
        if spec.issuer and run.ledger.owns(path) and not certificates.is_external(run.cp, read, spec.issuer):
            with suppress(ValueError, IndexError):
                stale = any(checks.names(keys.load_certificates(read(path) or b"")[0], spec.names(run.cp)))
        run.changes.apply(*certificates.ensure(name, run.cp, lambda at: None if stale and at == path else read(at)))

    return ensure


def credentials(name: str) -> Callable[[AgentlessRun], None]:
    def ensure(run: AgentlessRun) -> None:
        run.changes.apply(*kubeconfigs.ensure(name, run.cp, run.changes.read))
        path, server = run.home.kubeconfig(name), kubeconfigs.server(name, run.cp)
        config = documents.load(run.need(path, f"kubeconfig {name}"), str(path))
        cluster, _ = kubeconfig.current(config)
        if run.ledger.owns(path) and cluster.get("server") != server:
            cluster["server"] = server
            run.changes.apply(File(path=path, content=documents.dump(config).encode(), opaque=True))

    return ensure

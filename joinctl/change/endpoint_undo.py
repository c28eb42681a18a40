"""The way back from a change of the endpoint, and what rules it out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from joinctl.change import endpoint
from joinctl.change.address import Move
from joinctl.change.deltas import Delta
from joinctl.change.observed import Observed
from joinctl.engine.wants import File, Want
from joinctl.errors import Problem
from joinctl.objects.endpoint import CONFIG_MAP, Published
from joinctl.pki import contexts

_FORWARD = "give the earlier address as controlPlaneEndpoint to `joinctl apply --config FILE`"


def stranded(observed: Observed, earlier: Sequence[Want], undoings: Sequence[Delta]) -> Iterator[Problem]:
    """It must not withdraw an endpoint that other nodes call, or take the name of one that stays from a certificate."""
    path = observed.installed.certificates_dir / "apiserver.crt"
    old = next((want.content for want in earlier if isinstance(want, File) and want.path == path), None)
    withdrawn = [Published.of(each.old) for each in undoings if each.new["metadata"]["name"] == CONFIG_MAP]
    if not (old or withdrawn) or not (current := endpoint.published(observed)):
        return
    if current in withdrawn:
        followers = (node["metadata"]["name"] for node in observed.ask.nodes() if current.is_followed_by(node))
        if others := [name for name in followers if name != observed.installed.name]:
            cause = f"this would withdraw the endpoint {current.server}, which is in use on {', '.join(others[:5])}"
            yield Problem(code="EndpointInUse", cause=cause, fix=f"run `joinctl rollback` there first; or {_FORWARD}")
    elif old and endpoint.names(observed.read(path), current.server) and not endpoint.names(old, current.server):
        cause = f"the cluster now uses the endpoint {current.server}, and the earlier {path.name} lacks that name"
        fix = f"first run `joinctl rollback` on the nodes that have gone there, the latest first; or {_FORWARD}"
        yield Problem(code="EndpointInUse", cause=cause, fix=fix)


def readdressed(observed: Observed, before: Sequence[Want], returning: Sequence[Want]) -> Iterator[File]:
    """A kubeconfig that keeps its certificate, as the kubelet's always does, still gets its earlier address back."""
    for path, has, gets in _changing(observed, before):
        if path not in {want.path for want in returning}:
            yield File(path=path, content=Move((has,), gets).content(observed.read(path) or b""), opaque=True)


def dead_ends(observed: Observed, earlier: Sequence[Want]) -> Iterator[Problem]:
    """The first of the `earlier` kubeconfigs that would leave an address that works for one that does not."""
    for _, has, gets in _changing(observed, earlier):
        if (error := observed.ask.tried(gets, True)) and not observed.ask.tried(has, True):
            yield replace(error, fix=f"bring that address back, or stay with {has}")
            return


def _changing(observed: Observed, earlier: Sequence[Want]) -> Iterator[tuple[Path, str, str]]:
    """Each kubeconfig that named another server, with the present one and that."""
    contents = {want.path: want.content for want in earlier if isinstance(want, File)}
    for name, has in observed.installed.kubeconfigs.items():
        path = observed.layout.kubeconfig(name)
        had = path in contents and contexts.access_in(path, lambda each: contents.get(each) or observed.read(each))
        if had and had.server != has.server:
            yield path, has.server, had.server

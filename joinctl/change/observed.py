"""A node and its cluster as they were found."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from joinctl.change import adoption, upgrading
from joinctl.change.api_server import ApiServer
from joinctl.change.questions import Questions
from joinctl.config.control_plane import API_SERVER
from joinctl.config.layout import Layout
from joinctl.engine.compare import Entry
from joinctl.engine.journal_record import JournalRecord
from joinctl.engine.wants import File, Json, Reader, Want
from joinctl.errors import PreflightError
from joinctl.manifests.reading import pod_in
from joinctl.node import conflicts
from joinctl.node.facts import HostFacts
from joinctl.node.installed import Installed
from joinctl.node.settings import ClusterSettings
from joinctl.node.spec import NodeSpec
from joinctl.objects import revisions
from joinctl.objects.core import SYSTEM

Question = tuple[Any, ...]  # The name of one of `Questions`, and its arguments.


class Unobserved(Exception):
    """A decision needs an answer that it lacks, such as a file that only the new plan names. It is then made again."""


@dataclass(frozen=True)
class Answers:
    """`Questions`, from a record. An error that stood in the place of an answer is raised."""

    given: Mapping[Question, Any]

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def answer(*arguments: object) -> Any:
            if (question := (name, *arguments)) not in self.given:
                raise Unobserved(question)
            value, error = self.given[question]
            if error:
                raise error
            return value

        return answer


@dataclass(frozen=True, kw_only=True)
class Observed:
    now: datetime = field(compare=False)
    layout: Layout
    installed: Installed
    ask: Questions
    coming: Mapping[Path, Want] = field(default_factory=dict, repr=False)  # Files that count as written.

    def having(self, wants: Iterable[Want]) -> "Observed":
        """The node as it will be with these files, for what is decided on top of them."""
        coming = {want.path: want for want in wants}
        return replace(self, coming={**self.coming, **coming}) if coming else self

    def look(self, path: Path) -> Entry:
        found, want = self.ask.look(path), self.coming.get(path)
        return replace(found, content=want.content) if isinstance(want, File) else Entry() if want else found

    def read(self, path: Path) -> bytes | None:
        return self.look(path).content

    def pod(self, component: str) -> Json:
        """Empty if its manifest is missing or broken."""
        return pod_in(self.layout.manifest(component), self.read) or {}

    def before_change(self, path: Path) -> bytes | None:
        """Reads a file as it was before a run that was cut short."""
        before = (want.content for want in self.journal.before if isinstance(want, File) and want.path == path)
        return next(before, None) or self.ask.look(path).content

    def as_started(self, component: str) -> Reader:
        """Reads the files as the component did. One that was edited, and of which there is no copy, is None."""
        earlier = {edit.path: edit.earlier for edit in self.ask.edits(component)}
        return lambda path: earlier[path] if path in earlier else self.ask.look(path).content

    @property
    def running_server(self) -> ApiServer:
        """This node's API server, with the files as it read them."""
        return ApiServer(self.pod(API_SERVER), self.as_started(API_SERVER))

    def find(self, body: Json) -> Json | None:
        """The stored object of that kind and name."""
        return self.ask.find(body["kind"], body["metadata"]["name"], body["metadata"].get("namespace", ""))

    def config_map(self, name: str) -> Json | None:
        return self.ask.find("ConfigMap", name, SYSTEM)

    def host(self, spec: NodeSpec) -> HostFacts:
        """The pods keep the proxy variables that they were given, whatever this shell has."""
        remembered = self.installed.remembered
        proxies = remembered.proxy_environment if remembered else adoption.proxy_environment(self.installed)
        return replace(self.ask.host(spec.registration, spec.endpoint, spec.control_plane), proxy_environment=proxies)

    @property
    def node(self) -> Json | None:
        return self.ask.find("Node", self.installed.name, "")

    @cached_property
    def journal(self) -> JournalRecord:
        """That of a change which was cut short. One that a killed phase left is of no use any more."""
        found = JournalRecord.parse(self.read(self.layout.journal), self.layout.journal)
        return found if found.notes.is_change else JournalRecord()

    @cached_property
    def earlier(self) -> NodeSpec:
        """What the node was asked to be until now. If it remembers nothing, its files and its Node tell."""
        installed = self.installed
        if installed.remembered:
            return installed.remembered.spec.at(installed.endpoint, installed.name)
        return adoption.spec_of(installed, self.layout, self.before_change, self.node)

    @cached_property
    def shared(self) -> dict[str, Json]:
        """The ConfigMaps that this node follows, by name."""
        names = revisions.PLANNED_FROM if self.installed.is_control_plane else revisions.SHARED[:1]
        return {name: found for name in names if (found := self.config_map(name))}

    @cached_property
    def stored(self) -> ClusterSettings:
        """The cluster's settings, or while it cannot be asked, the copy that the node remembers."""
        if self.ask.unreachable():
            if not self.installed.remembered:
                fix = "bring the API server back; after `joinctl adopt` this needs none"
                raise PreflightError(replace(conflicts.GUESSED, fix=fix))
            return self.installed.remembered.settings
        found = ClusterSettings.stored(self.config_map)
        if not (found and found.kubelet.value):  # To take one for empty would cost the node its settings.
            raise PreflightError(conflicts.not_stored("kubelet-config" if found else "kubeadm-config"))
        return found

    @cached_property
    def settings_followed(self) -> ClusterSettings:
        """Those that the node's files were made from."""
        env_file = self.before_change(self.layout.kubelet_flags) or b""
        return upgrading.settings_followed(self.installed, self.stored, self.node, env_file)

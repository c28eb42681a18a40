"""Reads a configuration file, with the flags that override it, into the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from joinctl.config import headers, model, normalise, v1beta3
from joinctl.config.decode import Decoder
from joinctl.config.kinds import API_VERSIONS, CLUSTER, INIT, JOIN, KUBELET, MODELS, PROXY, RESET, UPGRADE, Json, Path
from joinctl.config.overrides import Override
from joinctl.documents import Document, parse
from joinctl.errors import InputError, Problem, Source, errors_in

__all__ = ["Configuration", "Json", "Override", "load", "stored_cluster"]

_MIGRATED = (INIT, CLUSTER, JOIN, RESET, KUBELET, PROXY)


@dataclass(frozen=True, kw_only=True)
class Origins:
    """Where each value came from."""

    documents: Mapping[str, Document] = field(default_factory=dict)
    flags: Mapping[tuple[str, Path], str] = field(default_factory=dict)

    def locate(self, kind: str, path: Path) -> Source | None:
        for length in range(len(path), 0, -1):
            if flag := self.flags.get((kind, path[:length])):
                return Source(flag)
        if kind in self.documents:
            return self.documents[kind].locate(path)
        below = (flag for (other, at), flag in self.flags.items() if other == kind and at[: len(path)] == path)
        return next(map(Source, below), None)


@dataclass(frozen=True, kw_only=True)
class Configuration:
    """A document that the file lacks holds its defaults; `kinds` names those that it has."""

    init: model.InitConfiguration = field(default_factory=model.InitConfiguration)
    cluster: model.ClusterConfiguration = field(default_factory=model.ClusterConfiguration)
    join: model.JoinConfiguration = field(default_factory=model.JoinConfiguration)
    reset: model.ResetConfiguration = field(default_factory=model.ResetConfiguration)
    upgrade: model.UpgradeConfiguration = field(default_factory=model.UpgradeConfiguration)
    upgrade_problems: tuple[Problem, ...] = ()  # Apart, since they must not stop an init that shares the file.
    kubelet: Json | None = None
    proxy: Json | None = None
    others: tuple[Json, ...] = field(default=(), repr=False)  # Documents that a migration keeps as they are.
    kinds: frozenset[str] = frozenset()
    problems: tuple[Problem, ...] = ()
    unread: frozenset[tuple[str, Path]] = frozenset()  # Fields of a wrong type, about which no more need be said.
    origins: Origins = field(default_factory=Origins, repr=False, compare=False)
    overrides: tuple[Override, ...] = field(default=(), repr=False, compare=False)

    def locate(self, kind: str, *path: str | int) -> Source | None:
        """The flag that set a field, or else its line, or that of its nearest parent in the file."""
        steps = (*str(path[0]).split("."), *path[1:]) if path else ()
        return self.origins.locate(kind, steps)


def load(data: bytes | None, name: str, overrides: Sequence[Override] = ()) -> Configuration:
    """Raises InputError only for text that is not YAML; every other mistake is in the result's `problems`."""
    parsed = parse(data or b"", name)
    documents, problems = headers.by_kind(parsed)
    kinds = frozenset(documents)
    if data is not None and not kinds and not errors_in(problems):
        fix = "check the path, and whatever wrote the file; `joinctl config print init-defaults` prints an example"
        problems.append(Problem(code="EmptyConfig", cause="there is no configuration", fix=fix, source=Source(name)))
    problems += v1beta3.convert(documents)

    values: dict[str, Json] = {kind: document.value for kind, document in documents.items()}
    flags: dict[tuple[str, Path], str] = {}
    for override in overrides:
        blank = {"apiVersion": API_VERSIONS[override.kind][0], "kind": override.kind}
        for path in override.apply(values.setdefault(override.kind, blank)):
            flags[override.kind, path] = override.flag
    origins = Origins(documents=documents, flags=flags)

    decoders = {kind: Decoder(kind, partial(origins.locate, kind)) for kind in MODELS}
    decoded = {kind: decoder.decode(values.get(kind, {})) for kind, decoder in decoders.items()}
    problems += [problem for kind, decoder in decoders.items() if kind != UPGRADE for problem in decoder.problems]
    return Configuration(
        init=normalise.init(decoded[INIT]),
        cluster=normalise.endpoint(normalise.cluster(decoded[CLUSTER]), decoded[INIT].local_api_endpoint.bind_port),
        join=normalise.join(decoded[JOIN]),
        reset=normalise.reset(decoded[RESET]),
        upgrade=decoded[UPGRADE],
        upgrade_problems=tuple(decoders[UPGRADE].problems),
        kubelet=values.get(KUBELET),
        proxy=values.get(PROXY),
        others=tuple(each.value for each in parsed if headers.kind_of(each) not in (None, *_MIGRATED)),
        kinds=kinds,
        problems=tuple(sorted(problems, key=lambda problem: (problem.source and problem.source.line) or 0)),
        unread=frozenset((kind, path) for kind, decoder in decoders.items() for path in decoder.unread),
        origins=origins,
        overrides=tuple(overrides),
    )


def stored_cluster(text: str, overrides: Sequence[Override] = ()) -> model.ClusterConfiguration:
    """The cluster's own copy. A newer tool may have written it, so unknown fields and API versions pass."""
    name = "ConfigMap kube-system/kubeadm-config"
    fix = "upload a good one from a control plane: `joinctl init phase upload-config kubeadm --config FILE`"
    documents, _ = headers.by_kind(parse(text, name))
    if CLUSTER not in documents:
        raise InputError(Problem(code="InvalidDocument", cause=f"there is no {CLUSTER}", fix=fix, source=Source(name)))
    v1beta3.convert(documents)
    for override in (override for override in overrides if override.kind == CLUSTER):
        override.apply(documents[CLUSTER].value)
    decoder = Decoder(CLUSTER, documents[CLUSTER].locate, advise=False)
    value = decoder.decode(documents[CLUSTER].value)
    # A default in place of a field that cannot be read would give this node other settings than its peers have.
    if wrong := [problem for problem in decoder.problems if problem.code == "WrongType"]:
        raise InputError(*wrong)
    return normalise.cluster(value)

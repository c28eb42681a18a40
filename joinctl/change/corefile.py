"""Whether the CoreDNS that an upgrade brings would start with the cluster's Corefile."""

import re
from collections.abc import Iterator

from joinctl.change import add_on_images
from joinctl.change.observed import Observed
from joinctl.errors import Problem, Source
from joinctl.node.plan import COREDNS, NodePlan
from joinctl.releases import coredns
from joinctl.releases.coredns import Line
from joinctl.versions import Version

_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|#[^\n]*|[^\s#]+|\n', re.DOTALL)


def problems(observed: Observed, plan: NodePlan) -> Iterator[Problem]:
    image = add_on_images.of(COREDNS, plan, observed.find, observed.installed)
    if image and not image.stays and image.asked != image.running and (version := Version.of_image(image.asked)):
        yield from check(((observed.config_map("coredns") or {}).get("data") or {}).get("Corefile", ""), version)


def check(text: str, version: Version) -> Iterator[Problem]:
    """The one server of a Corefile may do without braces."""
    top = _lines(text)
    plugins = [plugin for server in top for plugin in server.block] if top and top[0].block else top[1:]
    for line, advice in (found for plugin in plugins for found in coredns.refusals(version, plugin)):
        yield Problem(
            code="CorefileRefused",
            cause=f"CoreDNS {version} does not start with `{' '.join(line.words)}`",
            fix=f"{advice}, with `kubectl -n kube-system edit configmap coredns`",
            source=Source("ConfigMap kube-system/coredns, Corefile", line.number),
            warning=not coredns.is_known(version),
        )


def _lines(text: str) -> list[Line]:
    """Those outside all braces."""
    blocks: list[list[Line]] = [[]]
    number, is_first = 1, True
    for token in _TOKEN.findall(text):
        own = blocks[-1]
        if token == "{" and own:
            blocks.append(own[-1].block)
        elif token == "}" and len(blocks) > 1:
            blocks.pop()
        elif token[0] not in "#\n":
            own += [Line(number, [], [])] if is_first else []
            own[-1].words.append(token.strip('"'))
        number, is_first = number + token.count("\n"), token in ("\n", "{", "}") or token[0] == "#"
    return blocks[0]

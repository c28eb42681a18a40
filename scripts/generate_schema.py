#!/usr/bin/env python3
"""Writes joinctl/releases/data from the Go type information inside each tested kubeadm.

Run from the checkout: `python -m scripts.generate_schema`. With `--check` it only compares.
With JOINCTL_LAB_BINARIES it works on the releases in those folders.

OpenAPI would not do: it lacks the kubelet's and kube-proxy's types, and does not say which zero values Go leaves out.
The binary's own struct tags are what kubeadm patches by.
"""

import argparse
import json
import re
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

from joinctl.releases import release
from joinctl.schema.types import FORMAT, SELF_PARSING
from joinctl.versions import Version
from lab import binaries

DATA = Path(__file__).resolve().parent.parent / "joinctl/releases/data"
ROOTS = {
    "Pod": "k8s.io/api/core/v1",
    "Node": "k8s.io/api/core/v1",
    "Deployment": "k8s.io/api/apps/v1",
    "DaemonSet": "k8s.io/api/apps/v1",
    "KubeletConfiguration": "k8s.io/kubelet/config/v1beta1",
    "KubeProxyConfiguration": "k8s.io/kube-proxy/config/v1alpha1",
}

# From Go's internal/abi, for 64-bit targets: the kinds of type, and the size of the header that all types share.
SCALARS = {1: "bool", 2: "int64", 5: "int32", 6: "int64", 10: "uint32", 11: "uint64", 13: "float", 14: "float"}
SCALARS[24] = "string"
MAP, POINTER, SLICE, STRUCT = 21, 22, 23, 25
HEADER = 48


class Binary:
    """The type descriptors of a little-endian 64-bit Go program. A type is known by its address."""

    def __init__(self, path: Path) -> None:
        data = path.read_bytes()
        (table,), (size, count, names) = struct.unpack_from("<Q", data, 40), struct.unpack_from("<3H", data, 58)
        headers = [struct.unpack_from("<IIQQQQ", data, table + index * size) for index in range(count)]
        sections = {}
        for name, _, _, address, offset, length in headers:
            start = headers[names][4] + name
            sections[data[start : data.index(0, start)].decode()] = address, data[offset : offset + length]
        relro = ".data.rel.ro" if ".data.rel.ro" in sections else ""
        self.base, content = sections[relro or ".rodata"]
        self.memory = bytearray(content)
        self.links = (sections.get(relro + ".typelink") or sections[".typelink"])[1]
        # A position-independent program leaves its pointers for the loader to fill in.
        for address, _, target in struct.iter_unpack("<QQQ", sections.get(".rela", (0, b""))[1]):
            if 0 <= address - self.base < len(content):
                struct.pack_into("<Q", self.memory, address - self.base, target)

    def number(self, layout: str, address: int) -> int:
        return int(struct.unpack_from(f"<{layout}", self.memory, address - self.base)[0])

    def kind(self, type_: int) -> int:
        return self.number("B", type_ + 23) & 31

    def element(self, type_: int) -> int:
        return self.number("Q", type_ + HEADER + (8 if self.kind(type_) == MAP else 0))

    def name(self, type_: int) -> str:
        return self._text(self.base + self.number("i", type_ + 40) + 1)[0].rpartition(".")[2]

    def package(self, struct_: int) -> str:
        if not self.number("B", struct_ + 20) & 1:
            return ""
        return self._text(self.base + self.number("i", struct_ + HEADER + 32) + 1)[0]

    def structs(self) -> Iterator[int]:
        for (offset,) in struct.iter_unpack("<i", self.links):
            if self.kind(self.base + offset) == POINTER and self.kind(self.element(self.base + offset)) == STRUCT:
                yield self.element(self.base + offset)

    def fields(self, struct_: int) -> Iterator[tuple[str, int, dict[str, str]]]:
        """The Go name, type and tags of each field."""
        first = self.number("Q", struct_ + HEADER + 8)
        for field in range(first, first + 24 * self.number("Q", struct_ + HEADER + 16), 24):
            label = self.number("Q", field)
            name, end = self._text(label + 1)
            tags = self._text(end)[0] if self.number("B", label) & 2 else ""
            yield name, self.number("Q", field + 8), dict(re.findall(r'(\w+):"([^"]*)"', tags))

    def _text(self, address: int) -> tuple[str, int]:
        length = shift = 0
        while True:
            byte = self.number("B", address)
            length, shift, address = length | (byte & 127) << shift, shift + 7, address + 1
            if byte < 128:
                return self.memory[address - self.base : address - self.base + length].decode(), address + length


class Table:
    """The structs that the roots reach, in the notation that joinctl/schema/types.py reads."""

    def __init__(self, binary: Binary) -> None:
        self.binary = binary
        self.structs: dict[str, dict[str, str]] = {}
        self.names: dict[int, str] = {}
        for type_ in binary.structs():
            if ROOTS.get(binary.name(type_)) == binary.package(type_):
                self.describe(type_)
        if missing := ROOTS.keys() - self.structs.keys():
            raise SystemExit(f"not found: {sorted(missing)}; has Go's type layout changed?")

    def describe(self, type_: int) -> str:
        kind = self.binary.kind(type_)
        if kind in SCALARS:
            return SCALARS[kind]
        if kind != STRUCT:
            return {POINTER: "*", SLICE: "[]", MAP: "{}"}[kind] + self.describe(self.binary.element(type_))
        name = self.binary.name(type_)
        if name in SELF_PARSING:
            return name
        if type_ not in self.names:
            if name in self.structs:
                raise SystemExit(f"two packages have a type named {name}")
            self.names[type_], self.structs[name] = name, {}
            self.structs[name] = dict(self._fields(type_))
        return name

    def _fields(self, struct_: int) -> Iterator[tuple[str, str]]:
        for go_name, type_, tags in self.binary.fields(struct_):
            if "json" not in tags and go_name not in ("TypeMeta", "Port"):
                raise SystemExit(f"{self.binary.name(struct_)}.{go_name} has no JSON name; does it parse itself?")
            name, *options = tags.get("json", "").split(",")
            if not name and self.binary.kind(type_) == STRUCT:
                yield from self._fields(type_)
            elif name != "-":
                words = [self.describe(type_), *(word for word in options if word in ("omitempty", "omitzero"))]
                strategies = tags.get("patchStrategy", "").split(",")
                words += [f"merge={tags.get('patchMergeKey', '')}"] * ("merge" in strategies)
                if unknown := set(strategies) - {"", "merge", "retainKeys"}:
                    raise SystemExit(f"{name} has a patch strategy that the engine lacks: {unknown}")
                yield name or go_name, " ".join(words)


def render(kubeadm: Path) -> str:
    """One struct a line, so that a new release gives a readable diff."""
    structs = sorted(Table(Binary(kubeadm)).structs.items())
    lines = ",\n".join(f'"{name}":{json.dumps(fields, separators=(",", ":"))}' for name, fields in structs)
    return f'{{"format":{FORMAT},"structs":{{\n{lines}\n}}}}\n'


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if a table differs, and write nothing")
    check = parser.parse_args().check
    for name in binaries.compared():
        path = DATA / release(Version.parse(name)).data_file("schema")
        text = render(binaries.kubernetes(name) / "kubeadm")
        if not check:
            path.write_text(text)
        elif path.read_text() != text:
            print(f"{path} is out of date", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

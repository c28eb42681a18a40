"""Random patches for a Go type. Names come from small pools, so that patches meet the object and each other."""

import json
import random

from joinctl.documents import dump
from joinctl.schema.types import element

NAMES = ["a", "b", "c", "d"]
TEXTS = [*NAMES, "", "y", "1e3", "0644", "1:30", "2024-01-02", "a: b", "two\nlines\n", "é #x", "x/y~z", "word " * 25]
MAP_KEYS = ["a", "b", "cpu", "memory", "a10", "a9", "A", "x.io/y", "~t", "component"]
# Always in reach, because these are what people patch and where the merge rules live.
FAVOURITES = {
    *("spec", "metadata", "template", "containers", "initContainers", "env", "volumes", "volumeMounts", "ports"),
    *("finalizers", "labels", "resources", "requests", "limits", "command", "tolerations", "hostAliases"),
    *("registerWithTaints", "evictionHard", "clusterDNS", "authentication"),
}
# kubeadm sets the last again after patching; changing the others makes the object something else.
UNTOUCHED = {"kind", "apiVersion", "containerRuntimeEndpoint"}


class Generator:
    def __init__(self, seed, structs):
        self.rng, self.structs = random.Random(seed), structs

    def chance(self, probability):
        return self.rng.random() < probability

    def file(self, target, kind, current):
        """A file's path and text."""
        rng = self.rng
        type_ = rng.choice(["", "", "+strategic", "+merge", "+json"])
        if type_ == "+json":
            documents = [[self.operation(kind, current) for _ in range(rng.randint(1, 3))]]
        else:
            self.strategic = type_ != "+merge"
            documents = [self.value(kind, current, 0) for _ in range(rng.choice([1, 1, 2]))]
        folder, suffix = rng.choice(["", "", "", "a/", f"{target}1/"]), rng.choice(["", "1", "10", "2", "-a", "Z"])
        write = rng.choice([dump, dump, lambda value: json.dumps(value, indent=1) + "\n"])
        return f"{folder}{target}{suffix}{type_}.{rng.choice(['yaml', 'json'])}", "---\n".join(map(write, documents))

    def value(self, type_, current, depth, merge_key=None):
        rng, type_ = self.rng, type_.lstrip("*")
        if depth and self.chance(0.05):
            return None
        if depth and self.chance(0.004):
            return rng.choice([1, 2**40, 0.5, "text", True, [], {}, ["a"], {"a": 1}])
        if type_.startswith("[]"):
            return self.list(element(type_), current if isinstance(current, list) else [], depth, merge_key)
        if type_.startswith("{}") or type_ in self.structs:
            return self.map(type_, current if isinstance(current, dict) else {}, depth)
        return self.scalar(type_)

    def scalar(self, type_):
        rng = self.rng
        if type_.startswith("Quantity"):
            number = rng.choice(
                ["0", "1", "0.5", "1.5", "1000", "1024", "2048", "1.000", "0.0001", "+1", "007", "1.250"]
            )
            suffix = rng.choice(["", "", "m", "k", "M", "G", "Ki", "Mi", "Gi", "n", "e3", "E2", "e-4"])
            return rng.choice([number + suffix, number + suffix, rng.choice([0, 2, 0.5, 0.00005, 1500, 10**6])])
        choices = {
            "string": TEXTS,
            "bool": [True, False],
            "float": [0.5, 1],
            "IntOrString": [0, 80, "http", ""],
            "Duration": ["0s", "90s", "1h"],
            "TimeOrMetaDuration": ["5s", 5],
            "Time": ["2024-01-02T03:04:05Z", "2024-01-02T03:04:05.5+02:00"],
            "FieldsV1": [{"f:a": {}}],
        }
        return rng.choice(choices.get(type_, [0, 1, 2, 443]))

    def map(self, type_, current, depth):
        rng, fields = self.rng, self.structs.get(type_)
        result = {}
        for key in self.keys(type_, current, depth):
            field = fields[key] if fields else None
            inner = field.type if field else element(type_)
            merge_key = field and field.merge_key
            if self.strategic and inner == "[]string" and self.chance(0.25):
                pool = [*NAMES, *(current[key] if isinstance(current.get(key), list) else [])]
                result[f"$deleteFromPrimitiveList/{key}"] = rng.sample(pool, 2)
                continue
            result[key] = self.value(inner, current.get(key), depth + 1, merge_key)
            if self.strategic and merge_key is not None and isinstance(result[key], list) and self.chance(0.25):
                result[f"$setElementOrder/{key}"] = self.order(result[key], current.get(key), merge_key)
                if self.chance(0.2):
                    del result[key]
        if fields and self.chance(0.04):
            result[rng.choice(["unknown", rng.choice(sorted(fields.keys() - UNTOUCHED)).upper()])] = rng.choice(
                [1, {"a": 1}, ["a"]]
            )
        if self.strategic and depth and self.chance(0.04):
            result["$patch"] = rng.choice(["replace"] * 6 + ["delete"] * 6 + ["merge"])
        elif self.strategic and depth and self.chance(0.05):
            kept = [key for key in current if self.chance(0.6)]
            result["$retainKeys"] = sorted({*kept, "name", *(key for key in result if self.chance(0.97))})
        return result

    def keys(self, type_, current, depth):
        if type_ not in self.structs:
            return self.rng.sample(MAP_KEYS, self.rng.randint(0, 2))
        names = sorted(self.structs[type_].keys() - UNTOUCHED)
        pools = [names, [name for name in names if name in current], *[[n for n in names if n in FAVOURITES]] * 3]
        pools = [pool for pool in pools if pool]
        count = self.rng.randint(1, 3) if depth < 7 and pools else 0
        return list(dict.fromkeys(self.rng.choice(self.rng.choice(pools)) for _ in range(count)))

    def list(self, type_, current, depth, merge_key):
        rng = self.rng
        if not merge_key:
            size = rng.randint(0, 3)
            # No repeats in a set: Go's order then depends on how much memory its list happened to be given.
            if merge_key == "":
                return rng.sample(NAMES, size)
            return [self.value(type_, None, depth + 1) for _ in range(size)]
        existing = [entry for entry in current if isinstance(entry, dict) and merge_key in entry]
        result = []
        for _ in range(rng.randint(0, 4)):
            old = rng.choice(existing) if existing and self.chance(0.5) else {}
            identity = old.get(merge_key, rng.choice([1, 2, 3] if merge_key == "containerPort" else NAMES))
            if self.strategic and self.chance(0.15):
                result.append({merge_key: identity, "$patch": "delete"} if self.chance(0.85) else {"$patch": "replace"})
            else:
                result.append(self.map(type_, old, depth + 1) | ({} if self.chance(0.005) else {merge_key: identity}))
        return result

    def order(self, patch, current, key):
        def identities(entries):
            if key:
                entries = [entry.get(key) for entry in entries if isinstance(entry, dict) and "$patch" not in entry]
            return [entry for entry in entries if isinstance(entry, str | int)]

        order = identities(patch)
        for identity in identities(current if isinstance(current, list) else []):
            if identity not in order and self.chance(0.6):
                order.insert(self.rng.randint(0, len(order)), identity)
        if self.chance(0.05):
            order.reverse()
        return [{key: identity} for identity in order] if key else order

    def operation(self, kind, current):
        rng, self.strategic = self.rng, False
        verb = rng.choice(["add", "add", "add", "replace", "replace", "remove", "copy", "move", "test"])
        path, type_, found = self.pointer(kind, current, appending=verb == "add")
        operation = {"op": verb, "path": path}
        if verb in ("copy", "move"):
            others = (self.pointer(kind, current, appending=True) for _ in range(50))
            operation |= {"from": path, "path": next((other for other, t, _ in others if t == type_), path)}
        elif verb != "remove":
            operation["value"] = found if verb == "test" and self.chance(0.9) else self.value(type_, None, 3)
        return operation

    def pointer(self, type_, current, appending):
        rng, path = self.rng, ""
        while isinstance(current, dict | list) and (not path or self.chance(0.85)):
            if isinstance(current, list) and type_.startswith("[]"):
                if appending and self.chance(0.3):
                    return f"{path}/-", element(type_), None
                size = len(current) + (not current or self.chance(0.05))
                step = rng.randrange(-size, size)
                type_, current = element(type_), current[step] if -len(current) <= step < len(current) else None
            elif isinstance(current, dict) and (type_.startswith("{}") or self.structs.get(type_)):
                fields = self.structs.get(type_)
                names = sorted(fields.keys() - UNTOUCHED) if fields else MAP_KEYS
                present = [name for name in names if current.get(name)]
                step = rng.choice(present if present and self.chance(0.85) else names)
                type_, current = fields[step].type.lstrip("*") if fields else element(type_), current.get(step)
            else:
                break
            path += "/" + str(step).replace("~", "~0").replace("/", "~1")
        return path, type_, current

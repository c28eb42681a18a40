"""kubeadm's `-o` for results that are Kubernetes-style documents: JSON, YAML, JSONPath and Go templates."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from joinctl.cli import output
from joinctl.errors import InputError, Problem, Source

_FORMATS = "text, json, yaml, jsonpath=T, jsonpath-as-json=T, jsonpath-file=F, go-template=T or go-template-file=F"
_TEMPLATES = ("jsonpath", "jsonpath-as-json", "jsonpath-file", "go-template", "go-template-file")
_OLD_NAMES = {"template": "go-template", "templatefile": "go-template-file"}

Output = Annotated[str, typer.Option("--output", "-o", metavar="FORMAT", help=f"One of {_FORMATS}.")]
MissingKeys = Annotated[
    bool, typer.Option("--allow-missing-template-keys/--no-allow-missing-template-keys", hidden=True)
]
ManagedFields = Annotated[bool, typer.Option("--show-managed-fields", hidden=True)]  # No result has any.


def show(format: str, documents: Sequence[Any], text: str, *, missing_keys: bool = True) -> None:
    """Prints `text`, or each of the documents. A template that does not fit one of them prints nothing."""
    if format in ("text", ""):
        print(text)
    elif format == "json":
        for document in documents:
            output.print_json(document)
    elif format == "yaml":
        from joinctl.documents import dump

        print("---\n".join(map(dump, documents)), end="")
    else:
        with _explained():
            print("".join(map(_template(format, strict=not missing_keys), documents)), end="")


def _template(format: str, *, strict: bool) -> Callable[[Any], str]:
    from joinctl.documents import go_template, jsonpath
    from joinctl.documents.text import decode
    from joinctl.engine import files

    kind, _, template = format.partition("=")
    if (kind := _OLD_NAMES.get(kind, kind)) not in _TEMPLATES:
        raise _mistake(f"{kind!r} is not a format", f"give one of {_FORMATS}")
    if template and kind.endswith("-file"):
        if (content := files.read(Path(template))) is None:
            raise _mistake(f"there is no file {template}", "give the path of a file that holds the template")
        template = decode(content).replace("\r\n", "\n")
    if not template:
        raise _mistake(f"{kind} has no template", "write it like -o 'jsonpath={.kind}' or -o 'go-template={{.kind}}'")
    if kind.startswith("go-"):
        return go_template.parse(template, strict=strict)
    return jsonpath.parse(template, strict=strict, json=kind == "jsonpath-as-json")


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError) as error:
        cause = error if isinstance(error, ValueError) else "it is nested too deeply"
        raise _mistake(f"the template fails: {cause}", "correct it; -o json shows the fields") from None


def _mistake(cause: str, fix: str) -> InputError:
    return InputError(Problem(code="InvalidFlag", cause=cause, fix=fix, source=Source("--output")))

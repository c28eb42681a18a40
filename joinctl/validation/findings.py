"""Collects the problems of one document, by the path of the field at fault."""

from collections.abc import Iterator
from contextlib import contextmanager

from joinctl.config.kinds import Path, dotted
from joinctl.config.load import Configuration
from joinctl.errors import Problem, Source
from joinctl.schema import syntax


class Findings:
    """Paths are relative to the enclosing `inside` blocks."""

    def __init__(self, configuration: Configuration, kind: str) -> None:
        self.problems: list[Problem] = []
        self._configuration, self._kind = configuration, kind
        self._path: Path = ()

    @contextmanager
    def inside(self, *path: str | int) -> Iterator[None]:
        outer, self._path = self._path, (*self._path, *path)
        try:
            yield
        finally:
            self._path = outer

    def source(self, *path: str | int) -> Source | None:
        return self._configuration.locate(self._kind, *self._path, *path)

    def readable(self, *path: str | int) -> bool:
        """False at and below a field whose wrong type has been reported already."""
        full = (*self._path, *path)
        return not any((self._kind, full[:length]) in self._configuration.unread for length in range(len(full) + 1))

    def add(self, code: str, field: str | int | None, complaint: str, fix: str, *, warning: bool = False) -> None:
        """The cause is the field's name and then `complaint`. None means the enclosing field itself."""
        path = () if field is None else (field,)
        if self.readable(*path):
            cause = f"{dotted((*self._path, *path))} {complaint}"
            self.problems.append(Problem(code=code, cause=cause, fix=fix, source=self.source(*path), warning=warning))

    def invalid(self, code: str, field: str | int, text: str, wanted: str, fix: str, *, secret: bool = False) -> None:
        """For text of the wrong shape, which is often a template that nothing filled in."""
        if template := syntax.unrendered(text, dotted((*self._path, field)), self.source(field), secret=secret):
            self.problems.append(template)
        elif not text:
            self.add(code, field, "is missing", fix)
        else:
            self.add(code, field, f"is not {wanted}" + ("" if secret else f": {syntax.quoted(text)}"), fix)

    def one_of(self, field: str | int, text: str, choices: tuple[str, ...]) -> None:
        if text not in choices:
            self.invalid(
                "InvalidValue", field, text, "a known value", f"write one of {', '.join(filter(None, choices))}"
            )

    def absolute_path(self, field: str, text: str) -> None:
        if not text.startswith("/"):
            self.invalid("InvalidPath", field, text, "an absolute path", "write the whole path, starting with /")

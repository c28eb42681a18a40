"""Which of a journal's certificates and keys must not be put back."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from joinctl.engine.wants import File, Reader, Want
from joinctl.errors import InputError
from joinctl.pki import checks, contexts, keys


def is_kubelets(path: Path) -> bool:
    """The kubelet moves on from these by itself, so the files of an earlier day are never the right ones."""
    return path.name == "kubelet.conf" or path.name.startswith("kubelet-client-")


def unfit(wants: Iterable[Want], read: Reader) -> Iterator[tuple[list[Path], str]]:
    """Files that work as they are and would not as they were, with the reason. A pair stays or goes back together."""
    earlier = {want.path: want.content for want in wants if isinstance(want, File)}

    def then(path: Path) -> bytes | None:
        return earlier[path] if path in earlier else read(path)

    for path in dict.fromkeys(path.with_suffix(".crt") if path.suffix == ".key" else path for path in earlier):
        if path.suffix in (".crt", ".conf") and (fault := _fault(path, then)) and not _fault(path, read):
            yield [path, path.with_suffix(".key")], fault


def _fault(path: Path, read: Reader) -> str:
    pem, key = read(path) or b"", read(path.with_suffix(".key")) or b""
    with suppress(InputError, ValueError):
        if path.suffix == ".conf":
            access = contexts.access(pem, path, read)
            pem, key = access.certificate, access.key
        certificate = keys.load_certificates(pem)[0]
        if checks.has_expired(certificate):
            return "has expired"
        if checks.is_early(certificate):
            return "is not valid yet"
        if not keys.belong_together(keys.load_key(key), certificate):
            return "is for another key"
    return ""

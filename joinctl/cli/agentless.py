"""The command line's part of a control plane without an agent."""

from collections.abc import Mapping
from pathlib import Path

from joinctl.agentless.home import Home
from joinctl.errors import InputError, Problem, Source


def home_of(data_dir: str | None) -> Home:
    """Links are resolved, so that every spelling of a folder means the same control plane."""
    return Home.at(None if data_dir is None else _folder(data_dir, "--data-dir"))


def bin_dir_of(text: str | None) -> str:
    """Links stay, since moving one is a way to upgrade."""
    if text is not None and not _folder(text, "--bin-dir").is_dir():
        raise InputError(_invalid("--bin-dir", f"{text} does not exist", "give the folder that holds the binaries"))
    return "" if text is None else str(Path(text).expanduser().absolute())


def refuse(flags: Mapping[str, object], cause: str, fix: str) -> None:
    """Raises for each of these flags that was given."""
    if found := [_invalid(flag, cause, fix) for flag, value in flags.items() if value not in (None, False, [])]:
        raise InputError(*found)


def _folder(text: str, flag: str) -> Path:
    """An empty one is refused: an unset variable must not stand for the current folder, or for the machine."""
    if not text or not text.isprintable():
        raise InputError(_invalid(flag, "it is empty, or has a character that cannot be printed", "give a folder"))
    try:
        path = Path(text).expanduser().resolve()
        if path.exists() and not path.is_dir():
            raise InputError(_invalid(flag, f"{text} is not a folder", "give a folder"))
    except (OSError, RuntimeError) as error:
        raise InputError(_invalid(flag, f"cannot use {text}: {error}", "give a folder of your own")) from None
    return path


def _invalid(flag: str, cause: str, fix: str) -> Problem:
    return Problem(code="InvalidFlag", cause=cause, fix=fix, source=Source(flag))

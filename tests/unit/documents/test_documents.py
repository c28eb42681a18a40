import json
import random

import pytest
import yaml

from joinctl.documents import dump, dump_all, limits, load, parse, reader, writer
from joinctl.documents.durations import format_duration, parse_duration
from joinctl.errors import InputError, Source

CLEAN = "kind: A\nlist:\n- x: é\n  text: |\n    one\n    two\n---\nkind: B\n"
VALUES = [{"kind": "A", "list": [{"x": "é", "text": "one\ntwo\n"}]}, {"kind": "B"}]


@pytest.fixture(autouse=True, params=["libyaml", "python"])
def _either_parser(request, monkeypatch):
    if request.param == "python":
        monkeypatch.setattr(reader, "_LOADER", yaml.BaseLoader)
        monkeypatch.setattr(writer, "_DUMPER", yaml.SafeDumper)


def refusal(data):
    with pytest.raises(InputError) as caught:
        parse(data, "f.yaml")
    return caught.value.problems[0]


def test_words_mean_what_they_mean_to_go():
    words = {
        "y": True, "N": False, "off": False, "yEs": "yEs", "~": None, "0o644": 420, "0644": 420, "089": 89,
        "1e3": 1000, "1_000": 1000, "0x1F": 31, "-0b11": -3, "1.0": 1, "1.5": 1.5, "1:30": "1:30", "1e999": "1e999",
        "2024-01-02": "2024-01-02", "=": "=", "<<": "<<", "!custom 5": "5", "!!str 5": "5", '!!int "5"': 5,
        "'y'": "y", "1.2.3": "1.2.3", "!!binary aGk=": "hi",
    }  # fmt: skip
    assert {word: repr(load(f"a: {word}", "f")["a"]) for word in words} == {w: repr(v) for w, v in words.items()}
    assert load("1: a\nyes: b", "f") == {"1": "a", "true": "b"}


def test_a_merge_overrides_earlier_keys_and_aliases_are_copies():
    value = load("base: &b {a: 1, b: [1]}\nuse:\n  a: 0\n  <<: *b\nafter:\n  <<: [{b: 2}, *b]\n  a: 3", "f")
    assert value["use"] == {"a": 1, "b": [1]}
    assert value["after"] == {"a": 3, "b": 2}
    assert value["use"]["b"] is not value["base"]["b"]


SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "concatenated boms": "\ufeff" + CLEAN.replace("---\n", "---\n\ufeff"),
    **{name: CLEAN.encode(name) for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be")},
    "header": "# licence\n---\n" + CLEAN,
    "latin-1 comment": b"# caf\xe9\n" + CLEAN.encode(),
    "empty documents": "---\n---\n# nothing\n---\n" + CLEAN + "---\n\n---\n",
    "heredoc": "# top\n" + "".join(f"    {line}\n" for line in CLEAN.splitlines()) + "  ",
    "tab heredoc": "".join(f"\t{line}\n" for line in CLEAN.splitlines()) + "\t",
}


@pytest.mark.parametrize("how", SAVED)
def test_files_as_people_save_them(how):
    assert [document.value for document in parse(SAVED[how], "f")] == VALUES


def test_json_with_tabs_and_surrogate_pairs():
    value = {"a": ["\U0001f600", "\\ud83d\\ude00", "\t"]}
    assert load(json.dumps(value, indent="\t"), "f") == value


def test_lines_and_duplicates():
    first, second = parse("# c\n---\na:\n  - x\n  - b: 1\n    c: 2\n---\nk: 1\nk: 2\n", "f")
    assert [first.locate(path).line for path in ([], ["a", 0], ["a", 1, "c"], ["a", 1, "no", 3])] == [3, 4, 6, 5]
    assert second.value == {"k": 2}
    assert [(p.code, p.source, p.warning) for p in second.problems] == [("DuplicateKey", Source("f", 9), True)]


@pytest.mark.parametrize(
    "line",
    [b"t: 'SECRET", b"t: *SECRET", b"t: !SECRET!x y", b"t: SECRET: x", b"\tt: SECRET", b"t: {{ SECRET }}",
     b"t: !!int SECRET", b"t: SECRET\xe9", b"t: SECRET\x07", b"t: .inf", b"t: &a [*a]", b"<<: SECRET"],
)  # fmt: skip
def test_errors_give_the_line_and_never_the_value(line):
    problem = refusal(b"a: 1\n" + line + b"\n")
    assert (problem.code, problem.source) == ("InvalidYAML", Source("f.yaml", 2))
    assert "SECRET" not in repr(problem)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("```yaml\na: 1\n```", 1, "```"),
        ("a:\n- k:\u00a0x\n  b: 1", 2, "no-break"),
        ('{\n  // why\n  "a": 1\n}', 2, "comments start with #"),
        ("a:\n\tb: 1", 2, "not tabs"),
    ],
)
def test_text_pasted_from_elsewhere_is_told_its_cause(text, line, words):
    problem = refusal(text)
    assert problem.source.line == line
    assert words in problem.fix


@pytest.mark.parametrize("space", "\u00a0\u2003\u200b\u202f\u3000")
@pytest.mark.parametrize("line", ["__b: 1", "  _b: 1", "  b_: 1", "  -_b: 1", "  b:_c: 1"])
def test_an_odd_space_around_a_key_is_named(line, space):
    problem = refusal("a:\n" + line.replace("_", space))
    assert (problem.source.line, problem.warning) == (2, False)
    assert f"U+{ord(space):04X}" in problem.cause


def test_an_odd_space_around_a_value_warns_and_one_in_text_does_not():
    for value in ("_x", "x_", "x_# note", "b:_1", "-_x"):
        (problem,) = parse(f"a:\n  {value}".replace("_", "\u00a0"), "f")[0].problems
        assert (problem.source.line, problem.warning, "no-break" in problem.fix) == (2, True, True)
    (document,) = parse("a: 1_km\nb: '_'\nc: |\n  _x\n#_note".replace("_", "\u00a0"), "f")
    assert (document.problems, document.value["c"]) == ((), "\u00a0x\n")


def test_a_replacement_character_that_was_typed_is_text():
    assert [load("a: \ufffd".encode(name), "f") for name in ("utf-8", "utf-16")] == [{"a": "\ufffd"}] * 2


def test_load_takes_one_document():
    assert load("# nothing", "f") is None
    with pytest.raises(InputError, match="f:3: invalid YAML: a second document"):
        load("a: 1\n---\nb: 2", "f")


def test_limits():
    bomb = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 30))
    tower = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200))
    long_text = f"a: &a {'x' * 10_000}\nb: [{'*a,' * 500}]"
    for data in (b"#" * (limits.MAX_BYTES + 1), "- " * 5000, bomb, tower, long_text, f"[{'{},' * limits.MAX_VALUES}]"):
        assert refusal(data).code == "InputTooLarge"
    assert load("- " * limits.MAX_DEPTH + "x", "f")


def test_dump_writes_as_kubeadm_does():
    value = {"b": ["y", "1e3", "", "1:30", "a: b", 1.0, None], "a10": {}, "a2": [], "Z": "one\ntwo\n", "_": True}
    assert dump(value) == (
        '_: true\nZ: |\n  one\n  two\na2: []\na10: {}\nb:\n- "y"\n- "1e3"\n- ""\n- "1:30"\n- \'a: b\'\n- 1\n- null\n'
    )
    assert dump_all([{"a": 1}, {"b": 2}]) == "a: 1\n---\nb: 2\n"


def test_any_text_survives_dump_and_load():
    rng = random.Random(1)
    pieces = [*" \n\t\r#:-'\"\\y01e.<=&*{[é\xa0\x85\u2028\ufeff\0", "---", "...", "\U0001f600", "word " * 20]
    for _ in range(400):
        key, word = ("".join(rng.choices(pieces, k=rng.randint(0, 5))) for _ in range(2))
        assert [d.value for d in parse(dump_all([{key: word}, [word]]), "f")] == [{key: word}, [word]]


def test_durations():
    printed = {"0s": 0, "1h0m0s": 3600, "1m30s": 90, "500ms": 0.5, "1.5s": 1.5, "-2m0s": -120, "1.5µs": 1.5e-6}
    assert {text: parse_duration(text) for text in printed} == printed
    assert [format_duration(seconds) for seconds in printed.values()] == list(printed)
    assert [parse_duration(text) for text in ("0", "1.5h", ".5s", "+1.m1ms")] == [0, 5400, 0.5, 60.001]
    for text in ("", "30", "1d", "1h 2m", "-", "s", "1S", "3000000h", "1.2.3s"):
        with pytest.raises(ValueError, match="duration"):
            parse_duration(text)

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from egraph_backend.lang.instances import instances
from egraph_backend.lang.library import shipped_library
from egraph_backend.lang.meanings import Meanings, Settings
from egraph_backend.prove.coverage import coverage
from egraph_backend.support.errors import InputError
from egraph_backend.support.files import DATA, decode_text


def read(text):
    """The instances of the last rule, as text."""
    library = shipped_library().with_text(text, "my.rules")
    return [f"{each.sizes}: {each.left} => {each.right}" for each in instances(library.rules[-1], Meanings(library))]


def frame(text):
    library = shipped_library().with_text(text, "my.rules")
    for rule in library.rules[len(shipped_library().rules) :]:
        coverage(library, rule, [Settings()])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("rule r: ineg(a@16) => isub(0, a)", ["a@16: ineg(a) => isub(0, a)"]),
        ("rule r: iand(a, -1) => a if bits(a) == 8", ["a@8: iand(a, 0xff) => a"]),
        ("rule r: fmul(a, 1.0) => a if bits(a) < 64", ["a@16: fmul(a, 0x3c00) => a", "a@32: fmul(a, 0x3f800000) => a"]),
        ("rule r: ishl(a@8, #n) => imul(a, 1 << n)", ["a@8 n@32: ishl(a, n) => imul(a, (1 << n))"]),
        ("rule r: #k@8 => k  # a comment, with (#marks)", ["k@8: k => k"]),
        ("rule r: lo(a) => b let b = a[31:0]", ["a@64: unpack_64_2x32_split_x(a) => a[31:0]"]),
        ("rule r: ineg(a) => a if gfx < 9", []),
    ],
)
def test_instances(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbfrule r: ineg(a@8) => isub(0, a)",
        b"version 1\r\n\r\nrule r: ineg(a@8)\r\n\t=> isub(0,\r\n a)\r\n",
        "# Größe\n   rule größe :ineg( a @ 8 )=>isub(0,\xa0a)".encode(),
    ],
)
def test_files_as_editors_save_them(saved):
    assert read(decode_text(saved, "my.rules")) == ["a@8: ineg(a) => isub(0, a)"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rule r: iad(a, 0) => a", "1:9: unknown opcode `iad`; did you mean `iadd`?"),
        ("rule größe: iadd(ä, 0) => iad(ä)", "1:27: unknown opcode"),
        ("rule r: iadd(a, 0)\n    => b", "2:8: `b` is not defined here"),
        ("rule r: iadd(a, 0) => a if flush23", "1:28: `flush23` is not defined here; did you mean `flush32`?"),
        ("rule r: iadd(a, 0) => a if unifrom(a)", "1:28: unknown opcode `unifrom`; did you mean `uniform`?"),
        ("rule r: iadd(a, 0) => a if not uniform(a)", "1:32: `uniform` must be a whole guard"),
        ("rule r: fadd(a, 0) => a assuming no_nans", "1:34: a rule may assume"),
        ("rule r: iadd(a) => a", "1:9: `iadd` takes 2 operands, not 1"),
        ("rule r: iadd(a@8, b@16) => a", "1:19: expected 8 bits here, not 16"),
        ("rule r: iadd(a@8, 256) => a", "1:19: this integer does not fit its bit size"),
        ("rule r: iadd(a, 0) -> a", "1:1: expected `rule NAME: LEFT => RIGHT`"),
        ("iadd(a, 0) => a", "1:1: expected a statement"),
        ("rule r: a => a\nrule r: a => a", "2:1: `r` is already declared at my.rules:1:1"),
        ("version 2", "1:1: this release reads version 1"),
        ("fact f: iadd(a, a)", "1:1: a fact is about one NIR opcode"),
        ("def f(x: N) -> N = f(x)\nrule r: f(a) => a", "1:20: `f` is defined in terms of itself"),
    ],
)
def test_errors_point_at_line_and_column(text, message):
    with pytest.raises(InputError, match=re.escape(f"my.rules:{message}")):
        frame(text)


def chain(first, link, count):
    return first + "".join(link.format(this=at + 1, last=at) for at in range(count))


LETS = "rule r: iadd(x0@32, 0) => x{}"
TOO_LARGE = {
    "calls": (f"rule r: {'ineg(' * 160}a{')' * 160} => a", "nest at most 150"),
    "lets": (chain(LETS.format(999), " let x{this} = ineg(x{last})", 999), "nest 200 deep"),
    "sharing": (chain(LETS.format(60), " let x{this} = iand(x{last}, x{last})", 60), "5000 terms"),
    "guards": (chain(LETS.format(0), " if x0 != {this}", 300), "nest 200 deep"),
    "integers": (chain("rule r: iadd(a, 0) => a let x0 = 3", " let x{this} = x{last} * x{last}", 60), "1024 bits"),
    "sizes": (chain("rule r: ", "iadd(u2u32(a{this}), ", 12) + f"0{')' * 12} => 0", "1024 choices"),
    "helpers": (
        chain("def f0(x: N) -> N = x", "\ndef f{this}(x: N) -> N = f{last}(x) + f{last}(x)", 22)
        + "\nrule r: f22(a) => a",
        "5000 others",
    ),
}


@pytest.mark.parametrize(("text", "limit"), TOO_LARGE.values(), ids=TOO_LARGE)
def test_limits(text, limit):
    with pytest.raises(InputError, match=limit):
        frame(text)


def test_the_deepest_rule_allowed_is_read():
    assert len(read(f"rule r: iadd(a@32, 0) => iadd(a, {'ineg(' * 145}0{')' * 146}")) == 1


SEEDS = [
    *(rule.statement.text for rule in shipped_library().rules[::7]),
    (DATA / "verify/wrong.rules").read_text().split("\n\n")[1],
    "def f(x: N, y: 8) -> N\n let z = zext(y, N)\n = select(N > 8, x + z, x)\nrule r: iadd(a, 0) => f(a, 0)",
    "op g(x: N) -> N for N in 16, 32\n is float\n undefined if x == 0\n = x\nrule r: g(a) => a",
]
TOKEN = re.compile(r"[\w.]+|=>|\s+|.")
TOKENS = sorted(
    {token for seed in SEEDS for token in TOKEN.findall(seed)} | {"0", "65", "-1", "1e999", "\0", "''", "é"}
)


@settings(max_examples=600)
@given(
    st.sampled_from(SEEDS),
    st.lists(st.tuples(st.integers(0, 999), st.sampled_from(["", *TOKENS])), min_size=1, max_size=3),
)
def test_a_damaged_rule_is_read_or_refused_with_its_place(seed, edits):
    tokens = TOKEN.findall(seed)
    for at, token in edits:
        tokens[at % len(tokens)] = token
    try:
        frame("".join(tokens))
    except InputError as error:
        assert error.line

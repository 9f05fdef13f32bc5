"""Parses the body of a function in Mesa's printed form. `validate` checks that what it says makes sense."""

import re
import sys
from collections.abc import Mapping, Sequence

from attrs import define, field

from ..support.errors import BackendError, InputError, Location, UnsupportedError
from .index_syntax import parse_indices, parse_letters
from .intrinsics import INTRINSICS, Effect
from .opcodes import LOWERING_HINT, refusal
from .releases import RELAXED_OPCODES, RENAMED_OPCODES
from .shader import (
    Alu,
    Block,
    Body,
    Constant,
    If,
    Intrinsic,
    Loop,
    Phi,
    Source,
    Undefined,
    Value,
    whole,
)
from .textures import parse_texture

MAX_NESTING = 512
_FRAMES_PER_LEVEL, _OTHER_FRAMES = 6, 800  # that a pass may need, as it recurses over ifs and loops
MAX_LINES = 1_000_000

_DEFINITION = re.compile(
    r"(?:(?:con|div)\s+)?(\d{1,2})(?:x(\d{1,2}))?\s+%(\d{1,9})\s*=\s*(?:\((\w+)\))?(@?\w+)([!.a-z]*)\s*(.*)",
    re.A,
)
_STATEMENT = re.compile(r"(?:(?:con|div)\s+)?(?:block\s+(b\d+):|if\s+(%[^{]*)\{|(loop)\s*\{|(@\w+)\s*(.*))", re.A)
_SPELLINGS = r"(?:[-+\d\s.,=a-fA-Fx]|true|false|inf|nan)*"  # of a constant, which Mesa repeats where it is used
_SOURCE = re.compile(rf"(\d{{1,9}})\s*(?:\({_SPELLINGS}\))?(?:\.([a-z]+))?\s*,?\s*", re.A)
_CONSTANT = re.compile(rf"\({_SPELLINGS}\)(?:\s*=\s*\({_SPELLINGS}\))*", re.A)
_PHI_SOURCE = re.compile(r"\s*(b\d+):\s*%([^%]*?)(?:,(?=\s*b\d+:)|$)", re.A)
_INDICES = re.compile(r"\(\w+=")
_DERIVATIVE_CONTROLS = re.compile(
    r"\s*\((?:fp-fast-math|exact|no-contract|no-reassoc|no-transform|preserve:)[\w ,:]*\)$"
)
_HEXADECIMAL = re.compile(r"0x[0-9a-fA-F]{1,16}")
_OLD_SYNTAX = re.compile(r"\bssa_\d|\bblock block_\d")
_SHAPES = {(str(size), None if n == 1 else str(n)): (size, n) for size in (1, 8, 16, 32, 64) for n in range(1, 17)}
# That a sum does not wrap is a promise, which the code is right without.
_MARKS = {
    exact + wraps: frozenset(["exact"] if exact else [])
    for exact in ("", "!")
    for wraps in ("", ".nsw", ".nuw", ".nsw.nuw")
}
_FLOAT_FLAGS = re.compile(
    r"(?:(exact|no-contract|no-reassoc|no-transform)(?:,|$))?(?:preserve:((?:sz|inf|nan)(?:,(?:sz|inf|nan))*))?"
)
_HINTS = {"if": ("flatten", "don't flatten", "divergent always taken"), "loop": ("unroll", "don't unroll")}
_BOOLEANS = {"false": 0, "true": 1}


def parse_body(lines: Sequence[str], start: int, file: str, *, braced: bool, skipped: int = 0) -> Body:
    """Reads from the line after line `start` to the function's closing brace or, if it has none, to its empty last
    block. `lines` lacks the first `skipped` of the file."""
    parser = _Parser(file)
    for index in range(start, min(skipped + len(lines), start + MAX_LINES)):
        if text := lines[index - skipped].strip():
            parser.line = index + 1
            parser.read(text)
            if parser.closed or (parser.ended and not braced):
                return parser.finish()
    if skipped + len(lines) > start + MAX_LINES:
        raise UnsupportedError(f"a shader may have at most {MAX_LINES:,} lines", parser.at)
    parser.line = max(parser.line, start)
    raise parser.error("the text ends in the middle of the shader; was it cut short?")


@define
class _Parser:
    file: str
    line: int = 0
    ended: bool = False  # by the empty block that Mesa prints last
    closed: bool = False
    _top: Body = field(factory=list)
    _open: list[tuple[If | Loop, Body]] = field(factory=list)  # each with the body that is being filled
    _block: Block | None = None  # the one that may take more instructions
    _labels: set[str] = field(factory=set)
    _values: dict[int, Value] = field(factory=dict)
    _sources: dict[str, Source] = field(factory=dict)
    _indices: dict[str, Mapping[str, int | str]] = field(factory=dict)
    _phi_sources: list[tuple[dict[str, Source], str, int]] = field(factory=list)  # they may name later values

    @property
    def at(self) -> Location:
        return Location(self.file, self.line)

    def error(self, cause: str) -> InputError:
        return InputError(cause, self.at)

    def read(self, text: str) -> None:
        text, _, comment = text.partition("//")
        text, comment = text.rstrip(), comment.strip()
        if not text:
            return
        if match := _DEFINITION.fullmatch(text):
            self._define(match, comment)
            return
        if comment:
            text = self._without_comment(text, comment)
        if match := _STATEMENT.fullmatch(text):
            self._statement(*match.groups())
        elif text[0] == "}":
            self._close("".join(text.split()))
        elif text in ("break", "continue"):
            self._jump(text)
        elif not text.startswith("decl_var "):  # only a deref, which is refused, could use it
            raise self._unreadable(text)

    def finish(self) -> Body:
        for sources, text, line in self._phi_sources:
            self.line, position = line, 0
            while position < len(text):
                match = _PHI_SOURCE.match(text, position)
                if not match or match[1] in sources:
                    raise self.error("expected `BLOCK: %VALUE` once for each predecessor of this phi")
                sources[match[1]] = self._source(match[2])
                position = match.end()
        return self._top

    def _without_comment(self, text: str, comment: str) -> str:
        """A block's comment repeats the control flow. That of an if or a loop is a hint: `if %1  // flatten {`."""
        word = text.removeprefix("con").removeprefix("div").lstrip().partition(" ")[0]
        if comment.removesuffix("{").rstrip() in _HINTS.get(word, ()):
            return text + "{" if comment.endswith("{") else text
        if word == "@store_output":  # it is refused, which matters more than the name of its variable
            return text
        if word != "block" and text[0] != "}" and (_STATEMENT.match(text + "{") or text in ("break", "continue")):
            raise self._unknown_comment(comment)
        return text

    def _unknown_comment(self, comment: str) -> UnsupportedError:
        cause = f"the comment `{comment[:60]}` is not supported, and could change what this means"
        return UnsupportedError(f"{cause}; a remark needs a line of its own", self.at)

    def _unreadable(self, text: str) -> BackendError:
        if _OLD_SYNTAX.search(text):
            cause = "this is the NIR syntax of Mesa 23.1 and older (`vec1 32 ssa_5 = ...`); dump it with Mesa 25.0"
            return UnsupportedError(cause, self.at)
        word = text.split()[0]
        if word in ("halt", "return", "goto", "goto_if", "call"):
            return self.error(f"`{word}`: {LOWERING_HINT}")
        return self.error(f"expected a NIR instruction, not {text[:60]!r}")

    # Control flow

    def _body(self) -> Body:
        return self._open[-1][1] if self._open else self._top

    def _current(self) -> Block:
        if self._block is None:
            raise self.error("expected `block bN:` before this")
        if self._block.jump:
            raise self.error(f"nothing may follow `{self._block.jump}` in its block")
        return self._block

    def _statement(self, label: str, condition: str, loop: str, intrinsic: str, rest: str) -> None:
        if label:
            self._start_block(label)
        elif intrinsic:
            self._current().instructions.append(self._intrinsic(None, intrinsic[1:], rest))
        elif loop:
            self._enter(node := Loop([], self.line), node.body)
        else:
            self._enter(branch := If(self._source(condition[1:]), [], [], self.line), branch.then)

    def _start_block(self, label: str) -> None:
        if label in self._labels:
            raise self.error(f"block {label} is defined twice")
        self._labels.add(label)
        if self.ended or (self._block and self._open):
            raise self.error("two blocks need an if or a loop between them")
        self.ended = self._block is not None
        self._block = None if self.ended else Block(label)
        if self._block:
            self._body().append(self._block)

    def _enter(self, node: If | Loop, body: Body) -> None:
        self._current()
        if len(self._open) == MAX_NESTING:
            raise UnsupportedError(f"ifs and loops may nest at most {MAX_NESTING} deep", self.at)
        self._body().append(node)
        self._open.append((node, body))
        self._block = None
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _OTHER_FRAMES + _FRAMES_PER_LEVEL * len(self._open)))

    def _close(self, text: str) -> None:
        if self._block is None and not self.ended:
            raise self.error("expected `block bN:` before this")
        self._block = None
        node, body = self._open.pop() if self._open else (None, self._top)
        if isinstance(node, If) and body is node.then:
            if text != "}else{":
                raise self.error("expected `} else {`")
            self._open.append((node, node.otherwise))
        elif text == "}continue{":
            raise UnsupportedError("a loop's continue construct is not supported; RADV lowers it away", self.at)
        elif text != "}":
            raise self.error("expected `}`")
        self.closed = node is None

    def _jump(self, kind: str) -> None:
        if not any(isinstance(node, Loop) for node, _ in reversed(self._open)):
            raise self.error(f"`{kind}` is outside any loop")
        self._current().jump = kind

    # Instructions

    def _define(self, definition: re.Match[str], comment: str) -> None:
        size, components, digits, texel_type, name, marks, rest = definition.groups()
        block, number = self._current(), int(digits)
        shape = _SHAPES.get((size, components))
        if not shape:
            raise self.error("a value has 1, 8, 16, 32 or 64 bits, and at most 16 components")
        if number in self._values:
            raise self.error(f"%{number} is defined twice")
        result = Value(number, *shape)
        is_alu = not texel_type and name[0] != "@" and name not in ("load_const", "phi", "undefined")
        if marks and not (is_alu and marks in _MARKS):
            raise UnsupportedError(f"the mark `{marks[:40]}` on `{name}` is not supported", self.at)
        if texel_type:
            block.instructions.append(parse_texture(result, texel_type, name, rest, self._source, self.at))
        elif name[0] == "@":
            block.instructions.append(self._intrinsic(result, name[1:], rest))
        elif name == "load_const":
            block.instructions.append(Constant(result, self._constants(result, rest), self.line))
        elif name == "phi":
            if block.instructions:
                raise self.error("phis come first in their block")
            sources: dict[str, Source] = {}
            block.phis.append(Phi(result, sources, self.line))
            self._phi_sources.append((sources, rest, self.line))
        elif name == "undefined" and not rest:
            block.instructions.append(Undefined(result, self.line))
        elif rest[:1] == "%" and not name.startswith("deref"):
            flags = _MARKS[marks] | self._float_flags(comment) if comment else _MARKS[marks]
            opcode = RENAMED_OPCODES.get(name) or RELAXED_OPCODES.get(name, name)
            block.instructions.append(Alu(result, opcode, self._source_list(rest), self.line, flags))
        else:
            raise refusal(name, self.at) or self.error(f"expected operands such as `%1, %2.x` after `{name}`")
        names_a_variable = name[1:] in INTRINSICS and INTRINSICS[name[1:]].effect is Effect.INPUT
        if comment and not is_alu and not names_a_variable:
            raise self._unknown_comment(comment)
        self._values[number] = result

    def _float_flags(self, comment: str) -> frozenset[str]:
        """As in `// exact, preserve:sz,inf,nan`."""
        match = _FLOAT_FLAGS.fullmatch("".join(comment.split()))
        if not match:
            raise self._unknown_comment(comment)
        return frozenset(filter(None, [match[1], *(match[2] or "").split(",")]))

    def _constants(self, result: Value, text: str) -> tuple[int, ...]:
        """Only the first spelling, in hex, is exact: `(0x3f800000 = 1.000000)`, `(0x01, 0x0a) = (1, 10)`."""
        words = text[1:].partition(")")[0].partition("=")[0].replace(",", " ").split()
        values = [int(word, 16) if _HEXADECIMAL.fullmatch(word) else _BOOLEANS.get(word, -1) for word in words]
        if len(values) != result.components or min(values) < 0 or not _CONSTANT.fullmatch(text):
            raise self.error("expected one value for each component, in hex or as true or false: `(0x0000002a)`")
        if max(values) >> result.size:
            raise self.error(f"{max(values):#x} does not fit in {result.size} bits")
        return tuple(values)

    def _source_list(self, text: str) -> tuple[Source, ...]:
        known = self._sources
        return tuple([known.get(each) or self._source(each) for each in text[1:].split("%")])

    def _source(self, text: str) -> Source:
        match = _SOURCE.fullmatch(text)
        if not match:
            raise self.error(f"expected an operand such as `%1` or `%2.x`, not {'%' + text[:40]!r}")
        value = self._values.get(int(match[1]))
        if value is None:
            raise self.error(f"%{match[1]} is not defined before this use")
        source = Source(value, parse_letters(match[2], value.components, self.at)) if match[2] else whole(value)
        self._sources[text] = source
        return source

    def _intrinsic(self, result: Value | None, name: str, text: str) -> Intrinsic:
        if name not in INTRINSICS:
            raise refusal(name, self.at) or UnsupportedError(f"the intrinsic `{name}` is not supported", self.at)
        if INTRINSICS[name].effect is Effect.DERIVATIVE:  # its subtraction is exact, so no float control matters
            text = _DERIVATIVE_CONTROLS.sub("", text)
        found = _INDICES.search(text)
        operands, indices = (text[: found.start()].rstrip(), text[found.start() :]) if found else (text, "")
        sources: tuple[Source, ...] = ()
        if operands.startswith("(%") and operands[-1] == ")":
            sources = self._source_list(operands[1:-1])
        elif operands not in ("", "()"):
            raise self.error(f"expected `@{name} (SOURCES) (NAME=VALUE, ...)`")
        components = sources[0].value.components if sources else 1
        key = f"{components}{name}{indices}"
        if key not in self._indices:
            self._indices[key] = parse_indices(name, indices, components, self.at) if indices else {}
        return Intrinsic(result, name, sources, self._indices[key], self.line)

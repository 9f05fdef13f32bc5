"""Keeps the e-graph in egglog, and asks it for the matches that are new. The only user of egglog."""

from collections import defaultdict
from functools import lru_cache
from itertools import count
from pathlib import Path

from ..lang.terms import Function
from .engine import bindings
from .graph import EGraph
from .queries import Query

_PRELUDE = """
(sort Class)
(constructor Id (i64) Class)
(constructor Const (i64 i64) Class)
(ruleset load) (ruleset prune) (ruleset match) (ruleset forget)
(relation NewConst (i64 i64 i64))
(rule ((NewConst id size value)) ((union (Id id) (Const size value)) (delete (NewConst id size value))) :ruleset load)
(relation NewUnion (i64 i64))
(rule ((NewUnion a b)) ((union (Id a) (Id b)) (delete (NewUnion a b))) :ruleset load)
"""
# For each number of operands. Operations that are constant are pruned: each use of 0 would match all that give 0.
_OPERATION = """
(constructor Op{count} (i64 {classes}) Class)
(relation NewOp{count} (i64 i64 {integers}))
(rule ((NewOp{count} id op {names}))
      ((union (Id id) (Op{count} op {ids})) (delete (NewOp{count} id op {names}))) :ruleset load)
(rule ((= (Const size value) (Op{count} op {names}))) ((delete (Op{count} op {names}))) :ruleset prune)
"""
# For each number of columns.
_MATCH = """
(relation Match{count} (i64 {classes}))
(rule ((Match{count} query {names})) ((delete (Match{count} query {names}))) :ruleset forget)
"""
# For each count of numbers in a query: its shape, then those.
_QUERY = "(relation Query{count} (i64 {integers}))"

Row = tuple[int, ...]  # the index of a query, then a class for each of its columns


class Matcher:
    def __init__(self, graph: EGraph, folder: Path) -> None:
        """Bulk input reaches egglog fastest as files, so it needs a folder to write to."""
        self.queries: list[Query] = []
        self._graph = graph
        self._folder = folder
        self._egraph = bindings.EGraph(fact_directory=folder)
        self._commands = [_PRELUDE]
        self._declared: set[str] = set()
        self._opcodes: dict[Function, int] = {}
        self._shapes: dict[str, int] = {}
        self._rows: dict[str, list[str]] = defaultdict(list)  # by table, those to be sent
        self._sent_constants: set[int] = set()
        self._sent_terms = self._sent_unions = 0

    def add_query(self, query: Query) -> None:
        """Queries with one operation cost more to load than to run, so those of one shape are rows for one rule."""
        numbers = [len(self.queries)]
        for _, operation, _ in query.atoms:
            if isinstance(operation, Function):
                numbers.append(self._opcode(operation))
            else:
                numbers += [_signed(each) for each in operation if each is not None]
        self.queries.append(query)
        self._declare(_MATCH, "Match", len(query.columns))
        template, width = _template(query), len(numbers)
        if len(query.functions) > 1:
            self._commands.append(template.format("", *numbers))
            return
        if template not in self._shapes:
            self._shapes[template] = len(self._shapes)
            self._declare(_QUERY, "Query", width)
            names = [f"n{index}" for index in range(width)]
            self._commands.append(template.format(f"(Query{width} {self._shapes[template]} {' '.join(names)})", *names))
        self._rows[f"Query{width}"].append("\t".join(map(str, (self._shapes[template], *numbers))))

    def new_matches(self) -> list[Row]:
        """Sends what the graph has gained, and brings back the unions that follow from it by congruence."""
        new_rows = self._new_rows()
        for table, rows in new_rows.items():
            (self._folder / table).write_text("\n".join(rows))
            self._commands.append(f'(input {table} "{table}")')
        self._commands.append("(run-schedule forget load prune match)")
        for command in self._commands:  # one long program takes far more memory than its parts
            self._egraph.run_program(*self._egraph.parse_program(command))
        self._commands.clear()
        for table in new_rows:  # a file system may flush a file to disk when it is overwritten
            (self._folder / table).unlink()

        tables = self._egraph.freeze().functions
        integer = self._egraph.value_to_i64
        terms: dict[bindings.Value, int] = {}
        for row in tables["Id"].rows:
            term = integer(row.inputs[0])
            if (other := terms.setdefault(row.output, term)) != term:
                self._graph.union(term, other)
        self._graph.refresh()
        of_term = self._graph.classes()
        class_of = {value: of_term[term] for value, term in terms.items()}.__getitem__
        matches = []
        for name in self._declared:
            if name.startswith("Match"):
                for row in tables[name].rows:
                    query, *columns = row.inputs
                    matches.append((integer(query), *map(class_of, columns)))
        return matches

    @property
    def is_behind(self) -> bool:
        return self._sent_unions < len(self._graph.unions) or any(
            node.function for node in self._graph.nodes[self._sent_terms :]
        )

    def _new_rows(self) -> dict[str, list[str]]:
        graph, rows, self._rows = self._graph, self._rows, defaultdict(list)
        mentioned: set[int] = set()
        for term in range(self._sent_terms, len(graph.nodes)):
            function, args = graph.nodes[term]
            if function:
                table, head = rows[f"NewOp{len(args)}"], f"{term}\t{self._opcode(function)}\t"
                table.append(head + "\t".join(map(str, args)))
                if "commutative" in function.definition.traits:
                    table.append(head + "\t".join(map(str, (args[1], args[0], *args[2:]))))
                mentioned.update(args)
        for kept, merged in graph.unions[self._sent_unions :]:
            rows["NewUnion"].append(f"{kept}\t{merged}")
            mentioned.add(kept)
        for term in mentioned - self._sent_constants:
            if (value := graph.value_of(term)) is not None:
                rows["NewConst"].append(f"{term}\t{graph.sizes[term]}\t{_signed(value)}")
                self._sent_constants.add(term)
        self._sent_terms, self._sent_unions = len(graph.nodes), len(graph.unions)
        return rows

    def _opcode(self, function: Function) -> int:
        if function not in self._opcodes:
            self._opcodes[function] = len(self._opcodes)
            self._declare(_OPERATION, "Op", len(function.parameters))
        return self._opcodes[function]

    def _declare(self, template: str, stem: str, count: int) -> None:
        if f"{stem}{count}" not in self._declared:
            self._declared.add(f"{stem}{count}")
            names = [f"c{index}" for index in range(count)]
            ids = " ".join(f"(Id {name})" for name in names)
            self._commands.append(
                template.format(
                    count=count, classes="Class " * count, integers="i64 " * count, names=" ".join(names), ids=ids
                )
            )


@lru_cache(maxsize=8192)
def _template(query: Query) -> str:
    """Its rule, with blanks: for one more atom, for its index, and for each opcode, size and value."""
    blanks = (f"{{{index}}}" for index in count(2))
    atoms = ["{0}"]
    for own, operation, args in query.atoms:
        if isinstance(operation, Function):
            term = f"Op{len(args)} {next(blanks)} {' '.join(f'c{arg}' for arg in args)}"
        else:
            term = f"Const {next(blanks)} {f'value{own}' if operation[1] is None else next(blanks)}"
        atoms.append(f"(= c{own} ({term}))")
    atoms += [f"(= c{first} (ordering-min c{first} c{second}))" for first, second in query.ordered]
    row = f"Match{len(query.columns)} {{1}} {' '.join(f'c{column}' for column in query.columns)}"
    return f"(rule ({' '.join(atoms)}) (({row})) :ruleset match)"


def _signed(value: int) -> int:
    return value - (value >> 63 << 64)

"""Runs z3 on SMT-LIB text. Its work is limited by count, so that a proof takes the same path on every machine."""

import signal
import threading
import time
from enum import Enum

import z3
from attrs import define, field

# Three times as fast as z3's own choice, on graphs that are already simplified.
_BIT_BLASTING = ("simplify", "propagate-values", "solve-eqs", "simplify", "bit-blast", "sat")


class Answer(Enum):
    UNSAT = "unsat"
    UNKNOWN = "unknown"


class OutOfTime(Exception):
    pass


@define
class Solver:
    deadline: float  # by time.thread_time(), so that a busy machine changes no verdict
    queries: list[str] = field(factory=list)  # those that were found unsatisfiable
    _context: z3.Context | None = None

    def check_time(self) -> None:
        if time.thread_time() >= self.deadline:
            raise OutOfTime

    def solve(self, text: str, logic: str, work: int) -> Answer | dict[str, int]:
        """If the assertions can hold, the values of the integers and bit vectors."""
        self.check_time()
        # A context to itself keeps a rule apart from other threads, and from the rules before it.
        context = self._context = self._context or z3.Context()
        solver = z3.Then(*_BIT_BLASTING, ctx=context).solver() if logic == "QF_BV" else z3.SimpleSolver(ctx=context)
        milliseconds = min(int((self.deadline - time.thread_time()) * 1000) + 1, 1 << 31)
        solver.set(rlimit=min(work, 1 << 31), timeout=milliseconds, ctrl_c=_takes_interrupts())
        solver.from_string(text)
        outcome = solver.check()
        if outcome == z3.sat:
            model = solver.model()
            values = ((declaration.name(), model[declaration]) for declaration in model.decls())
            return {name: value.as_long() for name, value in values if z3.is_bv_value(value) or z3.is_int_value(value)}
        if outcome == z3.unsat:
            self.queries.append(f"(set-logic {logic})\n{text}\n(check-sat)\n")
            return Answer.UNSAT
        if "keyboard" in solver.reason_unknown():
            raise KeyboardInterrupt
        return Answer.UNKNOWN


def _takes_interrupts() -> bool:
    """z3 may catch Ctrl-C only where Python would turn it into KeyboardInterrupt."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    return in_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler

"""Runs z3 on SMT-LIB text. Its work is limited by count, so that a proof takes the same path on every machine."""

import signal
import threading
import time
from enum import Enum

import z3
from attrs import define, field


class Answer(Enum):
    IMPOSSIBLE = "unsat"
    OUT_OF_WORK = "unknown"


class OutOfTime(Exception):
    pass


@define
class Solver:
    deadline: float  # by time.monotonic()
    queries: list[str] = field(factory=list)  # those that were found impossible

    def check_time(self) -> None:
        if time.monotonic() >= self.deadline:
            raise OutOfTime

    def solve(self, text: str, logic: str, work: int) -> Answer | dict[str, int]:
        """If the assertions can hold, the values of the integers and bit vectors."""
        self.check_time()
        # A context to itself keeps a query apart from other threads, and from the queries before it.
        context = z3.Context()
        solver = z3.SimpleSolver(ctx=context) if logic == "ALL" else z3.SolverFor(logic, ctx=context)
        milliseconds = min(int((self.deadline - time.monotonic()) * 1000) + 1, 1 << 31)
        solver.set(rlimit=min(work, 1 << 31), timeout=milliseconds, ctrl_c=_takes_interrupts())
        solver.from_string(text)
        outcome = solver.check()
        if outcome == z3.sat:
            model = solver.model()
            values = ((declaration.name(), model[declaration]) for declaration in model.decls())
            return {name: value.as_long() for name, value in values if z3.is_bv_value(value) or z3.is_int_value(value)}
        if outcome == z3.unsat:
            self.queries.append(f"(set-logic {logic})\n{text}\n(check-sat)\n")
            return Answer.IMPOSSIBLE
        if "keyboard" in solver.reason_unknown():
            raise KeyboardInterrupt
        return Answer.OUT_OF_WORK


def _takes_interrupts() -> bool:
    """z3 may catch Ctrl-C only where Python would turn it into KeyboardInterrupt."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    return in_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler

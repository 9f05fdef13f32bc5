"""The ways in which a run can stop before its end."""


class Fault(Exception):
    """The running program did something that has no meaning, such as to branch on undefined bits."""


class OutOfSteps(Exception):
    """The dispatch used up its `max_steps`."""

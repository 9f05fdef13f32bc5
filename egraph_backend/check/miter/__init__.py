"""Looks for inputs on which the code differs from the NIR, with both as expressions over the inputs of one lane.

A miter is what hardware verification calls such a pair with its outputs compared. It only proposes inputs: the verdict
comes from running them, so a wrong expression costs a run, and is never a wrong verdict.
"""

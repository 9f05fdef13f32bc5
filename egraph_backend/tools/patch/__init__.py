"""Puts our code into an application's pipeline cache: `egb patch`."""

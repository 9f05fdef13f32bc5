"""Checkers that follow every path of the encoded bytes. They share no logic with the compiler."""

"""The formula language, in which rewrites say what they build.

`tensor` has the values and their operators, `builder` the few ops that all else is made of,
`sizes` the arithmetic on dynamic sizes, and `rules` the pattern that applies a table of formulas.
"""

"""Exact Shapley values of a model's scores.

For a row x and a background row z, the game gives a set of columns the score of the row that has
x's values in that set and z's elsewhere. Let each column take x's value with probability t. Then a
column's Shapley value is its expected marginal contribution, integrated over t from 0 to 1 (Owen's
multilinear extension). A score is a sum over support vectors, so each vector plays a game of its
own, and each file here gives that integral in closed form for one kind of kernel.
"""

"""A linear model's values: w_j (x_j − z_j), with z the background's mean."""

from scipy.sparse import coo_array, csr_array

from maxmargin.analysis.shapley.players import Players
from maxmargin.compute.arrays import Array, Matrix, dense, spans
from maxmargin.model.batches import BATCH_SCORES, rows_in


def add_linear_values(
    weights: Matrix, X: Matrix, mean: Array, players: Players, values: Array
) -> None:
    """`weights` has a row for each score, and `values` the shape (rows, players, scores)."""
    (n_rows, n_players, n_scores), entries = values.shape, coo_array(weights)
    places = entries.col, players.owners[entries.col] * n_scores + entries.row
    to_players = csr_array((entries.data, places), shape=(len(mean), n_players * n_scores))
    at_mean = mean @ to_players
    for rows in spans(n_rows, max(1, BATCH_SCORES // to_players.shape[1])):
        at_rows = dense(rows_in(X, rows) @ to_players)
        values[rows] += (at_rows - at_mean).reshape(-1, n_players, n_scores)

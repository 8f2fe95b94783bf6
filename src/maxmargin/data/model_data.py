"""A data file made ready for a trained model to score."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from maxmargin.cli.console import counted, say
from maxmargin.compute.arrays import Array, Matrix
from maxmargin.data.files import LibsvmData, read_batches, read_data
from maxmargin.formats.tables.options import TableOptions
from maxmargin.model.model import Model
from maxmargin.model.unseen_columns import split_columns, with_unseen

if TYPE_CHECKING:
    from maxmargin.formats.tables.table import Table

# Large enough that the cost of starting a batch does not show.
BATCH_BYTES = 4 << 20


@dataclass(frozen=True, eq=False)
class ModelData:
    #: Score with this one: it is widened if the file has columns that training never saw.
    model: Model
    #: Preprocessed.
    X: Matrix
    #: None unless asked for, and for a one-class model's table without labels of +1 and −1.
    y: Array | None


def load_for_model(
    model: Model, path: str, options: TableOptions, labelled: bool, target: str | None = None
) -> ModelData:
    """With `labelled`, rows without a target are left out. Without it, every row stays.

    `target` names a table's column of labels, if the model does not remember it.
    """
    source = read_data(path, options, reads_index_0(model))
    return prepare_for_model(model, source, options, labelled, target)


def batches_for_model(
    model: Model, path: str, options: TableOptions, target: str | None
) -> Iterator[ModelData]:
    """Every row, without labels, in memory that does not grow with the file."""
    for source in read_batches(
        path, options, reads_index_0(model), BATCH_BYTES, finite_labels=False
    ):
        yield prepare_for_model(model, source, options, labelled=False, target=target)


def prepare_for_model(
    model: Model,
    source: "Table | LibsvmData",
    options: TableOptions,
    labelled: bool,
    target: str | None = None,
) -> ModelData:
    if not isinstance(source, LibsvmData):
        from maxmargin.data.model_table import table_for_model  # only tables wait for Polars

        return ModelData(model, *table_for_model(model, source, options, labelled, target))
    if model.preprocessing and model.preprocessing.columns:
        raise ValueError(f"the model was trained on a table, but {source.name} is LIBSVM text")
    if target is not None:
        raise ValueError(f"--target is for tables, but {source.name} is LIBSVM text")
    first = int(reads_index_0(model) and not model.zero_based)
    X, unseen = split_columns(source.X, first, model.n_features)
    counts = model.kernel.family.is_gaussian and model.preprocessing is None
    if unseen.any() and not model.kernel.is_precomputed:
        say(
            "note",
            f"{source.name}: {counted((unseen > 0).sum(), 'row')} with entries outside the "
            f"model's {counted(model.n_features, 'column')}; those "
            + ("count in the RBF distance, as in LIBSVM" if counts else "are ignored"),
        )
    if unseen.any() and counts:
        model, X = with_unseen(model, X, unseen)
    if model.preprocessing:
        X = model.preprocessing.transform(X)
    return ModelData(model, X, source.y if labelled else None)


def reads_index_0(model: Model) -> bool:
    """LIBSVM's models tolerate it, and a precomputed kernel's rows start with a serial number."""
    return model.zero_based or model.any_width or model.kernel.is_precomputed

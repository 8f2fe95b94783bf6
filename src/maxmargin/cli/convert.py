"""`maxmargin convert`."""

from typing import Annotated, Literal

from maxmargin.cli import options as shared
from maxmargin.cli.options import option


def convert(
    model: shared.ModelPath,
    output: Annotated[str, option(None, "The file to write.", "-o", "--output", metavar="FILE")],
    to: Annotated[Literal["maxmargin", "libsvm", "liblinear", "onnx"], option(None, "Its format.")],
) -> None:
    """Write a model in another format, and say what that format cannot hold."""
    from maxmargin.cli.outputs import check_output
    from maxmargin.formats.models.files import read_model, write_model

    check_output(output, model)
    write_model(read_model(model), output, to)

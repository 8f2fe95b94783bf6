"""The flags of `maxmargin train`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from maxmargin.cli import options as shared
from maxmargin.cli.console import say, show, show_json, spoken_notes
from maxmargin.cli.options import option
from maxmargin.compute.kernels.kernel import built_in_kernels

if TYPE_CHECKING:
    from maxmargin.model.model import Task

DATA, MODEL, LINEAR, SOLVER, LARGE = "Data", "Model", "Linear models", "Solver", "Large data"

_TASKS: "dict[str | None, Task]" = {
    "classification": "classification",
    "regression": "regression",
    "one-class": "one_class",
}
_KERNELS = [name for name in built_in_kernels() if name != "rbf"]


def _columns(help: str) -> Any:
    return option(DATA, f"{help} May be repeated.", metavar="COLUMN")


def train(
    data: shared.DataPath,
    output: Annotated[
        str | None, option(None, "Save the model here.", "-o", "--output", metavar="MODEL")
    ] = None,
    cv: Annotated[
        int | None, option(None, "Cross-validate in K folds.", min=2, metavar="K")
    ] = None,
    tune: Annotated[
        bool, option(None, "Choose C and gamma by cross-validation.", "--tune")
    ] = False,
    test: Annotated[str | None, option(None, "Evaluate on this file.", metavar="DATA")] = None,
    json: shared.Json = False,
    jobs: shared.Jobs = None,
    seed: Annotated[int, option(None, "For folds; 0 by default.", min=0, metavar="N")] = 0,
    target: Annotated[str | None, option(DATA, "The column to predict.", metavar="COLUMN")] = None,
    task: Annotated[
        Literal["classification", "regression", "one-class"] | None,
        option(DATA, "classification, regression or one-class.", metavar="NAME"),
    ] = None,
    scale: Annotated[
        Literal["auto", "none", "standard", "minmax"],
        option(
            DATA,
            "none, standard, minmax, or auto: standard for a table and none for LIBSVM text.",
            metavar="NAME",
        ),
    ] = "auto",
    weight: Annotated[str | None, option(DATA, "The rows' weights.", metavar="COLUMN")] = None,
    drop: Annotated[list[str] | None, _columns("Leave it out.")] = None,
    numeric: Annotated[list[str] | None, _columns("Keep it, as numbers.")] = None,
    categorical: Annotated[list[str] | None, _columns("Keep it, as categories.")] = None,
    zero_based: Annotated[
        bool, option(DATA, "LIBSVM text counts columns from 0.", "--zero-based")
    ] = False,
    kernel: Annotated[
        Literal[("rbf", *_KERNELS)] | None,  # type: ignore[valid-type]
        option(
            MODEL, f"rbf (default), {', '.join(_KERNELS[:-1])} or {_KERNELS[-1]}.", metavar="NAME"
        ),
    ] = None,
    cost: Annotated[
        float | None, option(MODEL, "The cost of a violation; inf for a hard margin.", "-C")
    ] = None,
    gamma: Annotated[
        str | None, option(MODEL, "A number, scale (default) or auto.", metavar="GAMMA")
    ] = None,
    degree: Annotated[int | None, option(MODEL, "Of the poly kernel; 3 by default.")] = None,
    coef0: Annotated[float | None, option(MODEL, "Of poly and sigmoid; 0 by default.")] = None,
    nu: Annotated[
        float | None, option(MODEL, "Use the nu form: the least share of support vectors.")
    ] = None,
    epsilon: Annotated[float | None, option(MODEL, "Regression errors that cost nothing.")] = None,
    loss: Annotated[
        Literal["hinge", "squared-hinge", "logistic", "epsilon", "squared-epsilon"] | None,
        option(
            MODEL,
            "hinge (default), squared-hinge or logistic; for regression, epsilon (default) or "
            "squared-epsilon.",
            metavar="NAME",
        ),
    ] = None,
    offset: Annotated[
        Literal["free", "penalized", "none"] | None,
        option(MODEL, "free (default), penalized or none.", metavar="NAME"),
    ] = None,
    probability: Annotated[
        bool, option(MODEL, "Calibrate, for predict --proba.", "--probability")
    ] = False,
    class_weight: Annotated[
        list[str] | None,
        option(MODEL, "balanced, or CLASS=WEIGHT. May be repeated.", metavar="WEIGHT"),
    ] = None,
    penalty: Annotated[
        Literal["l2", "l1", "elasticnet"] | None,
        option(LINEAR, "l2 (default), l1 or elasticnet.", metavar="NAME"),
    ] = None,
    l1_ratio: Annotated[float | None, option(LINEAR, "The l1 share of elasticnet.")] = None,
    one_vs_rest: Annotated[
        bool, option(LINEAR, "One problem a class, not one a pair.", "--one-vs-rest")
    ] = False,
    tol: Annotated[float | None, option(SOLVER, "The relative duality gap to reach.")] = None,
    max_time: Annotated[
        float | None, option(SOLVER, "Stop each fit with its best model.", metavar="SECONDS")
    ] = None,
    cache_size: Annotated[
        float | None, option(SOLVER, "Memory for kernel values.", metavar="MB")
    ] = None,
    memory_limit: Annotated[
        str | None,
        option(LARGE, "Such as 4GB. Data that needs more goes to local workers.", metavar="SIZE"),
    ] = None,
    scheduler: Annotated[
        str | None, option(LARGE, "Train on this Dask cluster.", metavar="ADDRESS")
    ] = None,
    checkpoint: Annotated[
        str | None, option(LARGE, "Save progress here, and resume from it.", metavar="FILE")
    ] = None,
    landmarks: Annotated[
        int | None, option(LARGE, "Approximate the kernel on N rows.", min=1, metavar="N")
    ] = None,
    delimiter: shared.Delimiter = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    header_line: shared.HeaderLine = None,
    sheet: shared.Sheet = None,
    missing: shared.Missing = None,
) -> None:
    """Train a model, and say how close to optimal it is."""
    from maxmargin.cli.model_flags import ModelFlags
    from maxmargin.cli.outputs import check_checkpoint, check_output
    from maxmargin.cli.progress import terminal_bars
    from maxmargin.cli.summary import describe_training, training_json, training_lines
    from maxmargin.data.training_data import TrainingOptions
    from maxmargin.workflow.parts.placement import Resources
    from maxmargin.workflow.train import Steps, train

    if output in ("-", "/dev/stdout"):
        raise ValueError("the results go to standard output, so -o needs a file")
    if output is not None:
        check_output(output, data, test)
    if checkpoint is not None:
        check_checkpoint(checkpoint, output, data, test, tune)
    flags = ModelFlags(
        kernel=kernel,
        C=cost,
        gamma=gamma,
        degree=degree,
        coef0=coef0,
        nu=nu,
        epsilon=epsilon,
        loss=loss,
        penalty=penalty,
        l1_ratio=l1_ratio,
        offset=offset,
        one_vs_rest=one_vs_rest or None,
        probability=probability or None,
        class_weight=tuple(class_weight) if class_weight else None,
        tol=tol,
        max_time=max_time,
        cache_size=cache_size,
        n_landmarks=landmarks,
        jobs=jobs,
        seed=seed,
    )
    options = TrainingOptions(
        reading=shared.table_options(delimiter, decimal, encoding, header_line, sheet, missing),
        task=_TASKS.get(task) or flags.implied_task(),
        scale=None if scale == "auto" else scale,
        zero_based=zero_based,
        target=target,
        weight=weight,
        drop=tuple(drop or ()),
        numeric=tuple(numeric or ()),
        categorical=tuple(categorical or ()),
    )
    fixed = [name for name, value in (("C", cost), ("gamma", gamma)) if value is not None]
    steps = Steps(output, checkpoint, cv, seed, test, tune, fixed)
    resources = Resources(memory_limit, scheduler, jobs, landmarks)
    trained = train(
        data, options, flags.estimator, steps, resources, spoken_notes(), terminal_bars()
    )
    result = describe_training(trained)
    if json:
        show_json(training_json(result))
    else:
        show(training_lines(result))
    if output is None and not (cv or test or json):
        say("note", "the model was not saved; -o FILE saves it")
    if trained.failures:
        raise ValueError("; ".join(trained.failures))

"""A table's columns sorted into the target, the weights and the features."""

from collections import Counter
from itertools import chain

import numpy as np

from maxmargin.data.labels import holds_numbers, read_targets
from maxmargin.data.numbers import NumberReader
from maxmargin.data.roles import Decision, choose_roles, repeated_ids
from maxmargin.data.row_structure import groups_of, times_of
from maxmargin.data.table_rows import kept_columns, labelled_rows, sample_weights_of, typed_frame
from maxmargin.data.tasks import infer_task, normal_rows
from maxmargin.data.training_data import TrainingData, TrainingOptions
from maxmargin.formats.tables.table import Table
from maxmargin.messages import Notes, counted, listed
from maxmargin.model.model import Task


def from_table(table: Table, choices: TrainingOptions, notes: Notes) -> TrainingData:
    task = choices.task
    named = choices.drop, choices.numeric, choices.categorical
    drop, numeric, categorical = (_find_all(table, names) for names in named)
    target = _target(table, choices.target, task)
    single = choices.weight, choices.group, choices.time
    weight, group, time = (table.find([name])[0] if name else None for name in single)
    _check_distinct([target, weight, *drop], [*drop, *numeric, *categorical], [target, group, time])
    reader = NumberReader(table, choices.reading.decimal, choices.reading.missing)
    decided = {name: Decision(name, "left out", "`drop`") for name in drop}

    y = None
    if target is not None and task == "one_class":
        decided[target] = Decision(target, "target", "not used in training one class")
        if choices.positive is not None:
            labels, _ = read_targets(reader, target, holds_numbers(reader, target))
            is_normal = normal_rows(labels, choices.positive, table.name, notes)
            reader = NumberReader(table.keep(is_normal), reader.decimal, reader.missing)
    elif target is not None:
        as_numbers = task == "regression" or target in numeric
        as_numbers |= target not in categorical and holds_numbers(reader, target)
        reader, y = labelled_rows(reader, target, as_numbers, notes)
        task = task or infer_task(y, f"the target {target!r}", numbers_name_classes=False)
        detail = counted(len(np.unique(y)), "class") if task == "classification" else "numbers"
        decided[target] = Decision(target, "target", detail)
    if weight is not None:
        decided[weight] = Decision(weight, "weight", "")
    if group is not None and group not in (*numeric, *categorical):
        decided[group] = Decision(group, "group", "")
    if time is not None and time not in (*numeric, *categorical):
        decided[time] = Decision(time, "time", "")

    candidates = [name for name in table.frame.columns if name not in decided]
    decisions = choose_roles(reader, candidates, numeric, categorical)
    frame = typed_frame(reader, kept_columns(decisions))
    if not frame.width:
        reasons = "".join(f"; {d.column!r} is left out ({d.detail})" for d in decisions[:5])
        raise ValueError(f"{table.name} has no column to learn from{reasons}")
    if left_out := [d.column for d in decisions if d.role == "left out"]:
        notes.add(f"left out {listed(left_out)}; `numeric` or `categorical` keeps a column")
    decided |= {decision.column: decision for decision in decisions}
    return TrainingData(
        name=table.name,
        task=task or "one_class",
        raw=frame,
        y=y,
        scale=choices.scale or "standard",
        sample_weights=None if weight is None else sample_weights_of(reader, weight),
        target=target,
        missing=reader.missing,
        decisions=tuple(decided[name] for name in table.frame.columns),
        groups=None if group is None else groups_of(reader, group),
        times=None if time is None else times_of(reader, time),
        repeated_ids=repeated_ids(reader, [*candidates, *drop]),
    )


def _find_all(table: Table, given: tuple[str, ...]) -> list[str]:
    """An item may name several columns, with commas between them."""
    names = chain(*([item] if item in table.frame.columns else item.split(",") for item in given))
    return table.find(list(dict.fromkeys(names)))


def _target(table: Table, given: str | None, task: Task | None) -> str | None:
    if given is not None:
        return table.find([given])[0]
    if table.default_target is None and task != "one_class":
        raise ValueError(
            f"name the column to predict with `target`; {table.name} has "
            f"{listed(table.frame.columns)}"
        )
    return table.default_target


def _check_distinct(*groups: list[str | None] | list[str]) -> None:
    for group in groups:
        for name, count in Counter(filter(None, group)).items():
            if count > 1:
                raise ValueError(f"the column {name!r} is given two roles; name it in one flag")

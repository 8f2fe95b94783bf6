"""A small way to write ONNX graphs as arithmetic."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from onnx import GraphProto, TensorProto, ValueInfoProto, helper, numpy_helper

Shape = Sequence[int | str] | None


@dataclass(frozen=True)
class Tensor:
    """The name of a value in a graph. Operators on it add nodes to the graph."""

    graph: "Graph"
    name: str

    def apply(self, operator: str, *operands: Any, **attributes: Any) -> "Tensor":
        return self.graph.node(operator, self, *operands, **attributes)

    def __add__(self, other: Any) -> "Tensor":
        return self.apply("Add", other)

    def __sub__(self, other: Any) -> "Tensor":
        return self.apply("Sub", other)

    def __mul__(self, other: Any) -> "Tensor":
        return self.apply("Mul", other)

    def __truediv__(self, other: Any) -> "Tensor":
        return self.apply("Div", other)

    def __matmul__(self, other: Any) -> "Tensor":
        return self.apply("MatMul", other)

    def __neg__(self) -> "Tensor":
        return self.apply("Neg")

    def take(self, positions: Any, axis: int = 1) -> "Tensor":
        return self.apply("Gather", np.asarray(positions, np.int64), axis=axis)

    def sum(self, axis: int = 1, keepdims: bool = True) -> "Tensor":
        return self.apply("ReduceSum", [axis], keepdims=int(keepdims))

    def as_float(self) -> "Tensor":
        return self.apply("Cast", to=TensorProto.DOUBLE)

    def beside(self, *others: "Tensor") -> "Tensor":
        return self.apply("Concat", *others, axis=1)


class Graph:
    def __init__(self, numbers: Iterator[int] | None = None) -> None:
        self._numbers = numbers or count()  # a loop's body shares them, so that names differ
        self._nodes: list[Any] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[ValueInfoProto] = []
        self._outputs: list[ValueInfoProto] = []

    def input(self, name: str | None, element: int, shape: Shape) -> Tensor:
        name = name or self._new_name()
        self._inputs.append(helper.make_tensor_value_info(name, element, shape))
        return Tensor(self, name)

    def output(self, name: str | None, value: Tensor, element: int, shape: Shape) -> None:
        name = name or self._new_name()
        while any(name == known.name for known in self._inputs):  # a column may be called "scores"
            name += "_"
        self._nodes.append(helper.make_node("Identity", [value.name], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, element, shape))

    def constant(self, value: Any) -> Tensor:
        self._constants.append(numpy_helper.from_array(np.asarray(value), self._new_name()))
        return Tensor(self, self._constants[-1].name)

    def node(self, operator: str, *operands: Any, **attributes: Any) -> Tensor:
        names = [(it if isinstance(it, Tensor) else self.constant(it)).name for it in operands]
        result = Tensor(self, self._new_name())
        self._nodes.append(helper.make_node(operator, names, [result.name], **attributes))
        return result

    def loop(
        self, step: Callable[[Tensor], tuple[Tensor, Tensor]], start: Tensor, at_most: int
    ) -> Tensor:
        """Repeat `state, go_on = step(state)` on a float64 state."""
        body = Graph(self._numbers)
        body.input(None, TensorProto.INT64, [])
        body.input(None, TensorProto.BOOL, [])
        state, go_on = step(body.input(None, TensorProto.DOUBLE, None))
        body.output(None, go_on, TensorProto.BOOL, [])
        body.output(None, state, TensorProto.DOUBLE, None)
        return self.node("Loop", at_most, True, start, body=body.finished("step"))

    def finished(self, name: str) -> GraphProto:
        return helper.make_graph(self._nodes, name, self._inputs, self._outputs, self._constants)

    def _new_name(self) -> str:
        return f"maxmargin/{next(self._numbers)}"

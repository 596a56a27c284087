"""The ops that apply one step of an optimizer to a variable and to its accumulators."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from xdsl.irdl import operand_def

from conv_opt.dialects.tf.variables import VariableWriteOp, as_variable, held_shape
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import NUMBER, TENSOR
from conv_opt.ir.effects import is_resource
from conv_opt.ir.op import define_op
from conv_opt.ir.shapes import Shape, require
from conv_opt.ir.tensors import element_of, shape_of
from conv_opt.ir.variables import held_type
from conv_opt.lazy import Array, np

Sqrt = Callable[[Any], Any]


class OptimizerOp(VariableWriteOp):
    """After the handles come the gradient and scalar settings, in an order of the op's own."""

    GRADIENT: ClassVar[int]
    use_locking = properties.boolean(False)

    def step(self, sqrt: Sqrt, *operands: Any) -> Sequence[Any]:
        """The new value of each variable, from anything that has Python's arithmetic."""
        raise NotImplementedError

    def check(self) -> None:
        require(all(map(is_resource, self.handles)), "needs a resource for each variable")

    def check_operands(self, given: Sequence[Shape] | None = None) -> None:
        """TensorFlow checks these only when it runs the op."""
        known = {element_of(t) for t in map(held_type, self.operands) if not is_resource(t)}
        require(len(known) == 1, "needs one element type for all its operands")
        held = [held_shape(self, index) for index in range(self.HANDLES)]
        given = given or [*held, *map(shape_of, self.operands[self.HANDLES :])]
        for index, shape in enumerate(given):
            if index < self.HANDLES or index == self.GRADIENT:
                fits = shapes.compatible(shape, given[0])
                require(fits, f"needs operand #{index} in the variable's shape")
            else:
                require(shapes.compatible(shape, ()), f"needs a scalar as operand #{index}")

    def evaluate(self, *operands: Any) -> list[Array]:
        variables = list(map(as_variable, operands[: self.HANDLES]))
        require(len(set(map(id, variables))) == len(variables), "is given one variable twice")
        dtype = operands[self.GRADIENT].dtype
        arrays = [*(v.array.astype(dtype) for v in variables), *operands[self.HANDLES :]]
        self.check_operands([array.shape for array in arrays])
        for variable, new in zip(variables, self.step(np.sqrt, *arrays), strict=True):
            variable.array = np.asarray(new).astype(variable.array.dtype)
        return []


@define_op
class ResourceApplyGradientDescentOp(OptimizerOp):
    name = "tf.ResourceApplyGradientDescent"
    GRADIENT: ClassVar = 2
    var = operand_def(TENSOR)
    alpha = operand_def(NUMBER)
    delta = operand_def(NUMBER)

    def step(self, sqrt: Sqrt, *operands: Any) -> Sequence[Any]:
        var, rate, gradient = operands
        return [var - gradient * rate]


class MomentumOp(OptimizerOp):
    HANDLES: ClassVar = 2
    GRADIENT: ClassVar = 3
    var = operand_def(TENSOR)
    accum = operand_def(TENSOR)
    lr = operand_def(NUMBER)
    grad = operand_def(NUMBER)
    momentum = operand_def(NUMBER)
    use_nesterov = properties.boolean(False)


@define_op
class ResourceApplyMomentumOp(MomentumOp):
    """Accumulates gradients."""

    name = "tf.ResourceApplyMomentum"

    def step(self, sqrt: Sqrt, *operands: Any) -> Sequence[Any]:
        var, total, rate, gradient, momentum = operands
        total = total * momentum + gradient
        direction = total * momentum + gradient if self.use_nesterov else total
        return [var - direction * rate, total]


@define_op
class ResourceApplyKerasMomentumOp(MomentumOp):
    """Accumulates steps, so earlier gradients keep the rate that they came with."""

    name = "tf.ResourceApplyKerasMomentum"

    def step(self, sqrt: Sqrt, *operands: Any) -> Sequence[Any]:
        var, velocity, rate, gradient, momentum = operands
        descent = gradient * rate
        velocity = velocity * momentum - descent
        return [var + (velocity * momentum - descent if self.use_nesterov else velocity), velocity]


@define_op
class ResourceApplyAdamOp(OptimizerOp):
    name = "tf.ResourceApplyAdam"
    HANDLES: ClassVar = 3
    GRADIENT: ClassVar = 9
    var = operand_def(TENSOR)
    m = operand_def(TENSOR)
    v = operand_def(TENSOR)
    beta1_power = operand_def(NUMBER)
    beta2_power = operand_def(NUMBER)
    lr = operand_def(NUMBER)
    beta1 = operand_def(NUMBER)
    beta2 = operand_def(NUMBER)
    epsilon = operand_def(NUMBER)
    grad = operand_def(NUMBER)
    use_nesterov = properties.boolean(False)

    def step(self, sqrt: Sqrt, *operands: Any) -> Sequence[Any]:
        var, m, v, beta1_power, beta2_power, rate, beta1, beta2, epsilon, gradient = operands
        rate = rate * sqrt(1 - beta2_power) / (1 - beta1_power)
        m = m + (gradient - m) * (1 - beta1)
        v = v + (gradient * gradient - v) * (1 - beta2)
        direction = m * beta1 + gradient * (1 - beta1) if self.use_nesterov else m
        return [var - direction * rate / (sqrt(v) + epsilon), m, v]

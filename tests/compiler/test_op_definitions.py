"""`define_op` puts off its work, which nothing may notice."""

import pytest
from xdsl.dialects.builtin import TensorType, f32, i32
from xdsl.ir import Block
from xdsl.irdl import operand_def, traits_def
from xdsl.traits import Commutative, Pure
from xdsl.utils.exceptions import VerifyException

from conv_opt import registry
from conv_opt.dialects.tf import UnaryOp
from conv_opt.ir.constraints import FLOAT
from conv_opt.ir.op import TensorOp, define_op


@pytest.fixture
def fresh():
    @define_op
    class FreshOp(UnaryOp):
        name = "tf.Fresh"
        x = operand_def(FLOAT)
        traits = traits_def(Commutative())

    return FreshOp


def test_a_class_has_its_own_and_inherited_traits_before_its_first_use(fresh):
    assert fresh.has_trait(Commutative) and fresh.has_trait(Pure)


def test_the_first_instance_has_accessors_and_constraints(fresh):
    real, whole = Block(arg_types=[TensorType(f32, [2]), TensorType(i32, [2])]).args
    assert fresh.create(operands=[real], result_types=[real.type]).x is real
    with pytest.raises(VerifyException):
        fresh(whole).verify()


@pytest.mark.parametrize("dialect", registry.DIALECTS)
def test_every_definition_can_be_finished(dialect):
    for op in registry.load_dialect(dialect).operations:
        assert not issubclass(op, TensorOp) or op.get_irdl_definition().name == op.name

"""The names that a file gives to functions, arguments and results."""

import conv_opt
from conv_opt.ir.names import distinct, signature_keys


def test_repeats_are_numbered_past_the_names_that_are_given():
    assert distinct(["x", "x", "x_1", "x", "y"]) == ["x", "x_2", "x_1", "x_3", "y"]


def test_a_private_entry_keeps_its_exported_name():
    attributes = 'attributes {tf_saved_model.exported_names = ["run"]}'
    module = conv_opt.parse(f"func.func private @main() {attributes} {{\n return\n}}")
    assert list(signature_keys(module).values()) == ["run"]

from conv_opt.ir.tensors import is_float as is_float

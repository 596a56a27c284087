from conv_opt.ir.constraints import FLOAT as FLOAT

from conv_opt.ir.properties import real as real

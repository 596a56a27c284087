from conv_opt.ir.walking import ops_of as ops_of
from conv_opt.rewrite.editing import replace as replace

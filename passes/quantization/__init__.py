"""Integer arithmetic in place of floats. `quantize.py` has the job, in these stages.

1. `preparation` makes each layer one op with constant weights.
2. `units` groups the ops that run as one int8 kernel. `guards` and `norms` find those that must
   stay in float, and `integers` adds units for the other ops where none may.
3. `scoring` splits up the `samples`, has `calibration` gather their `statistics`, and fills in a
   `Recipe`: all that is decided about a module.
4. `search` improves the recipe, by `equalization` (with `factors` and `scaling`), by `rounding` and
   by narrower ranges. `trials` tell which steps help. Below `min-snr`, `sparing` keeps some
   tensors in float.
5. `scheme` gives each tensor its type, and the `Rewriter` in `recipe` writes the casts.
6. `marks` keeps the ratios in the IR, for the report's `summary`.
"""

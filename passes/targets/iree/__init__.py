"""--to-iree: StableHLO in the forms that IREE compiles, and runs fastest on a CPU."""

"""The parts of the autotuner's search. `autotuner` puts them together."""

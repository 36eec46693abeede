"""From a tensor, or a pseudo-expectation, to components."""

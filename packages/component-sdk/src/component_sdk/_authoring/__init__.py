"""Components, and the graph that a pipeline's function builds from them."""

"""From a pipeline's graph to the IR."""

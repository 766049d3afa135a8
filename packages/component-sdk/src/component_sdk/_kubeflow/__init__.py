"""The parts of the Kubeflow client below its methods."""

import numpy as np


def flat(result):
    if isinstance(result, list | tuple):
        return [leaf for item in result for leaf in flat(item)]
    return [np.asarray(result.detach() if hasattr(result, "detach") else result)]


def assert_equal(actual, expected, label="", tolerance=1e-5):
    """The same shapes and values."""
    for got, wanted in zip(flat(actual), flat(expected), strict=True):
        assert got.shape == wanted.shape, label
        np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance, err_msg=str(label))
